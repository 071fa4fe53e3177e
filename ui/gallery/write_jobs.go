package gallery

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"eddy/engine/appconfig"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/ui/widgets"
)

// A writeJob creates, modifies or deletes image files.
type writeJob func(context.Context) error

// enqueueWrite runs job after the earlier writes, and then triggers a poll of the output directory.
func (t *Tab) enqueueWrite(job writeJob, onSuccess func()) {
	t.pendingWriteCount++
	t.cancelWrite = t.writeQueue.EnqueueJob(func(ctx context.Context) {
		err := job(ctx)
		widgets.RunOnUIThread(func() {
			t.pendingWriteCount--
			t.poller.triggerPoll()
			t.updateStatus()
			t.handleResult(err, onSuccess)
		})
	})
}

// newBatchJob returns a job that calls processEntry for each of entries. It continues after any error except
// fsutil.ErrUnwritable.
func (t *Tab) newBatchJob(
	entries []*gallery.Entry, progressVerb string, processEntry func(*gallery.Entry) error,
) writeJob {
	return func(ctx context.Context) error {
		var updater widgets.CoalescingUpdater
		var failures []error
		for i, entry := range entries {
			if i > 0 && ctx.Err() != nil { // the first entry is processed even if the window closes immediately
				return ctx.Err()
			}
			updater.PostUpdate(func() {
				t.statusLabel.SetText(fmt.Sprintf("%s %d of %d… Escape stops", progressVerb, i+1, len(entries)))
			})
			err := processEntry(entry)
			if errors.Is(err, fsutil.ErrUnwritable) {
				return err
			}
			if err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) > 0 && len(entries) > 1 {
			return fmt.Errorf("%d of the %d images were skipped: %w", len(failures), len(entries), failures[0])
		}
		return errors.Join(failures...)
	}
}

func (t *Tab) toggleFavorite() {
	selected := t.grid.listSelectedEntries()
	isFavorite := !areAllFavorites(selected)
	setFavorite := func(entry *gallery.Entry) error { return gallery.SetFavorite(entry.Path, isFavorite) }
	t.enqueueWrite(t.newBatchJob(selected, "Marking", setFavorite), func() {})
}

func (t *Tab) deleteSelectedImages() {
	var paths []string
	for _, entry := range t.grid.listSelectedEntries() {
		paths = append(paths, entry.Path)
	}
	if paths == nil {
		return
	}
	t.enqueueWrite(func(context.Context) error { return locateTrash(t.deps.Config).DeleteImages(paths) }, func() {
		const format = "%s in the trash for 30 days, and then deleted permanently. Undo restores the last deletion."
		t.deps.Notifier.ShowInfo(fmt.Sprintf(format, english.Plural(len(paths), "image is", "images are")))
	})
	t.grid.selectSuccessor()
	t.grid.notifySelectionChanged()
}

func (t *Tab) undoDelete() {
	var restoredPaths []string
	restoreImages := func(context.Context) (err error) {
		restoredPaths, err = locateTrash(t.deps.Config).RestoreLastBatch()
		return err
	}
	t.enqueueWrite(restoreImages, func() {
		t.pathsToSelect = restoredPaths
		t.applyFilters()
	})
}

func locateTrash(config *appconfig.Provider) gallery.Trash {
	return gallery.Trash(config.Get().OutputDirectory)
}
