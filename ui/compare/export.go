package compare

import (
	"context"
	"errors"
	"image"
	"path/filepath"
	"slices"
	"time"

	"eddy/engine/gallery"
	"eddy/engine/sweep"
	"eddy/ui/widgets"
)

// A gridSnapshot is the grid as it was when an export was requested.
type gridSnapshot struct {
	sweep   sweep.Sweep
	grid    sweep.Grid
	results map[sweep.Cell]cellResult // of the finished cells
}

// An exporter writes snapshots into the gallery. Only the disk queue accesses it.
type exporter struct {
	savedGrids
	cellDirectories map[sweep.Cell]string // where each cell was last exported
}

// An exportFunc writes a snapshot. It returns the path to report, and any warning.
type exportFunc func(gridSnapshot) (path, warning string, err error)

func (t *Tab) saveImageGrid() {
	write := func(s gridSnapshot) (string, string, error) { return t.exporter.writeImageGrid(s, true) }
	t.exportSnapshot(write, t.deps.Notifier.ShowSavedPath)
}

// autosaveImageGrid saves a finished grid without a notification.
func (t *Tab) autosaveImageGrid() {
	write := func(s gridSnapshot) (string, string, error) { return t.exporter.writeImageGrid(s, false) }
	t.exportSnapshot(write, func(_, _ string) {})
}

func (t *Tab) saveCells() { t.exportSnapshot(t.exporter.writeCells, t.deps.Notifier.ShowSavedPath) }

func (t *Tab) exportSnapshot(write exportFunc, notify func(path, warning string)) {
	s := gridSnapshot{sweep: t.resultPane.sweep, grid: t.resultPane.grid, results: map[sweep.Cell]cellResult{}}
	for _, c := range t.gridCells {
		if c.state == stateFinished {
			s.results[c.Cell] = c.cellResult
		}
	}
	if len(s.results) == 0 {
		t.deps.Notifier.ShowError(errors.New("no cell is finished yet, so there is nothing to save"))
		return
	}
	t.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		path, warning, err := write(s)
		widgets.RunOnUIThread(func() {
			if err != nil {
				t.deps.Notifier.ShowError(err)
				return
			}
			t.deps.FileEvents.NotifyFileSaved(path)
			notify(path, warning)
		})
	})
}

func (e *exporter) writeImageGrid(s gridSnapshot, isRequested bool) (path, warning string, err error) {
	getImage := func(key sweep.Cell) image.Image { return s.results[key].generatedImage.Image }
	writePNG, warning, err := s.grid.RenderImageGrid(getImage)
	if err != nil {
		return "", "", err
	}
	content := gridContent{labels: slices.Concat(s.grid.ColumnLabels, s.grid.RowLabels), cells: map[sweep.Cell]bool{}}
	for _, axis := range slices.Concat(s.sweep.ColumnAxes, s.sweep.RowAxes) {
		content.axisKeys = append(content.axisKeys, axis.Key)
	}
	for key := range s.results {
		content.cells[key] = true
	}
	path, err = e.saveGrid(s.grid.Title, content, writePNG, isRequested)
	return path, warning, err
}

func (e *exporter) writeCells(s gridSnapshot) (tablePath, warning string, err error) {
	keys := sweep.OrderCellsByModel(slices.Concat(s.grid.Cells...))
	directory := e.selectCellDirectory(s.grid.Title, keys)
	var records []sweep.CellRecord
	for _, key := range keys {
		result, isFinished := s.results[key]
		if !isFinished {
			continue
		}
		if err := saveCellOnce(sweep.CellDirectory(directory), key, result.generatedImage); err != nil {
			return "", "", err
		}
		e.cellDirectories[key] = directory
		record := sweep.CellRecord{Cell: key, ClippedFraction: result.clippedFraction}
		record.Hashes = result.generatedImage.Hashes
		records = append(records, record)
	}
	tablePath, err = sweep.CellDirectory(directory).WriteTable(sweep.TableFileName, records)
	return tablePath, "", err
}

// saveCellOnce keeps an existing file, which may have been marked as a favorite.
func saveCellOnce(directory sweep.CellDirectory, key sweep.Cell, generated gallery.GeneratedImage) error {
	if _, exists := directory.Load(key); exists {
		return nil
	}
	return directory.Save(key, generated)
}

// selectCellDirectory returns the directory to which one of keys was exported before, or else a new path.
func (e *exporter) selectCellDirectory(title string, keys []sweep.Cell) string {
	for _, key := range keys {
		if directory, ok := e.cellDirectories[key]; ok && e.isInGallery(directory) {
			return directory
		}
	}
	return filepath.Join(e.config.Get().OutputDirectory, gallery.FormatBaseName(time.Now(), title+" cells"))
}
