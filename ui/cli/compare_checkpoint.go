package cli

import (
	"errors"
	"fmt"
	"image"
	"io"

	"github.com/dustin/go-humanize/english"

	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/request"
	"eddy/engine/sweep"
)

// A cellStore persists finished cells, so that a rerun of the command skips them.
type cellStore interface {
	Load(sweep.Cell) (gallery.GeneratedImage, bool)
	Save(sweep.Cell, gallery.GeneratedImage) error
}

// openCheckpoint provides the store and the default seed of a sweep without --cells. With --cells the default seed is
// not random, so that shards agree on it.
func (r *sweepRun) openCheckpoint(definition sweep.Sweep) (warnings []string) {
	seed := request.NewRandomSeed()
	checkpoint, err := sweep.OpenCheckpoint(r.getConfig().CacheDirectory, definition)
	if err != nil {
		warnings = append(warnings, formatResumeWarning(err))
	} else {
		r.checkpoint = checkpoint
		r.store = checkpoint
		seed = checkpoint.Seed()
	}
	if definition.SettingValues["seed"] == "" {
		definition.SettingValues["seed"] = fmt.Sprint(seed)
	}
	return warnings
}

func formatResumeWarning(cause error) string {
	return fmt.Sprintf("This sweep cannot resume if it is interrupted: %v.", cause)
}

// saveCell stores a finished cell. A cache without free space stops the sweep only if the image grid could not be
// saved either, since further cells would then be lost.
func (r *sweepRun) saveCell(cell sweep.Cell, generated gallery.GeneratedImage) error {
	if r.store == nil || r.isCheckpointReadOnly {
		return nil
	}
	err := r.store.Save(cell, generated)
	if err == nil || r.checkpoint == nil || !r.hasSpaceForGrid(generated.Image) {
		return err
	}
	r.isCheckpointReadOnly = true
	r.addWarnings(formatResumeWarning(err))
	return nil
}

// hasSpaceForGrid writes cellImage twice, which exceeds the free space of a disk on which one cell did not fit.
func (r *sweepRun) hasSpaceForGrid(cellImage image.Image) bool {
	err := fsutil.ProbeWrite(r.gridOutput.directory, func(writer io.Writer) error {
		return errors.Join(gallery.EncodePixels(writer, cellImage), gallery.EncodePixels(writer, cellImage))
	})
	return err == nil
}

// closeCheckpoint deletes the checkpoint if the image grid is saved, and otherwise prints how to resume.
func (r *sweepRun) closeCheckpoint() {
	if r.checkpoint == nil {
		return
	}
	var cellCount int
	var err error
	if r.report.GridPath != "" {
		err = r.checkpoint.Remove()
	} else {
		cellCount, err = r.checkpoint.Close()
	}
	if cellCount > 0 {
		r.printMessage("Kept %s. Run the same command to continue.", english.Plural(cellCount, "finished cell", ""))
	}
	if err != nil {
		r.printWarnings(fmt.Sprintf("Cannot clean up the sweep's checkpoint: %v.", err))
	}
}
