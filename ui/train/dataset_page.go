package train

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/fsutil"
	"eddy/engine/queue"
	"eddy/training"
	"eddy/training/dataset"
	"eddy/ui/widgets"
)

// A datasetItem is an image of the dataset, or a file that the scan skipped.
type datasetItem struct {
	dataset.Image
	skipReason string
}

// describeProblem returns "" for an item without a problem.
func (item datasetItem) describeProblem() string {
	switch {
	case item.skipReason != "":
		return "Skipped: " + item.skipReason
	case item.Warning != "":
		return "Note: " + item.Warning
	case item.Caption == "" && item.Class == "":
		return "No caption"
	}
	return ""
}

// A datasetPage shows the images of a dataset directory, and edits their captions.
type datasetPage struct {
	deps       Dependencies
	onChanged  func()
	ioQueue    *queue.Queue // serializes scans and caption writes
	cancelScan context.CancelFunc
	activeScan *widgets.CoalescingUpdater // the status updater of the scan in progress, or nil

	directory string
	dataset   dataset.Dataset // never modified in place, since plans read it
	items     []datasetItem   // in the grid

	grid                 *widgets.Grid
	summaryLabel         *widget.Label
	problemFilter        *widgets.Check
	undoButton           *widgets.Button
	editor               *captionEditor
	toolbar, placeholder *fyne.Container
	view                 *fyne.Container
}

func newDatasetPage(deps Dependencies, onChanged func()) *datasetPage {
	p := &datasetPage{
		deps:         deps,
		onChanged:    onChanged,
		ioQueue:      deps.Scheduler.NewQueue(),
		cancelScan:   func() {},
		summaryLabel: widgets.NewSingleLineHint(""),
		placeholder: newPlaceholder("Drop a directory of images here",
			"Ten or more of one subject or style. Captions come from .txt files beside them, or are typed here."),
	}
	thumbnails := newThumbnailCache(deps)
	p.grid = widgets.NewGrid(
		func() int { return len(p.items) },
		func() fyne.CanvasObject { return newDatasetTile() },
		func(index int, object fyne.CanvasObject) {
			tile := object.(*datasetTile)
			tile.onTapped = func() { p.focusCaption(index) }
			tile.showItem(p.items[index], thumbnails, p.deps.Config.Get().CacheDirectory)
		})
	p.grid.OnItemSelected = func(index int) { p.editItem(p.items[index]) }
	p.grid.OnItemActivated = p.focusCaption
	p.editor = newCaptionEditor(func(images []dataset.Image) { p.updateCaptions(images, dataset.SaveCaptions) })
	p.editor.entry.OnSubmitted = func(string) { p.submitCaption() }
	p.undoButton = widgets.NewFlatButton("Undo", theme.ContentUndoIcon(), p.undoBulkEdit)
	p.problemFilter = widgets.NewCheck("Only problems", func(bool) {
		p.grid.ScrollToOffset(0)
		p.refreshItems()
	})
	bulkEditButton := widgets.NewFlatButton("All captions…", theme.DocumentCreateIcon(), p.showBulkEditDialog)
	p.toolbar = container.NewHBox(p.undoButton, p.problemFilter, bulkEditButton)
	p.toolbar.Hide()
	summaryView := widgets.CenterVertically(widgets.TrimPadding(p.summaryLabel))
	header := container.NewBorder(nil, nil, nil, p.toolbar, summaryView)
	p.view = container.NewBorder(header, nil, nil, nil, container.NewStack(p.grid, p.placeholder))
	return p
}

// openDirectory scans userPath, which may be relative, quoted or blank.
func (p *datasetPage) openDirectory(userPath string) {
	if strings.TrimSpace(userPath) == "" {
		return
	}
	p.editor.saveCaption()
	if directory := fsutil.ResolveUserPath(userPath); directory != p.directory {
		p.directory = directory
		p.grid.ScrollToOffset(0)
		p.setDataset(dataset.Dataset{})
	}
	p.deps.Notifier.ShowError(nil)
	p.startScan()
}

func (p *datasetPage) startScan() {
	p.cancelScan()
	directory := p.directory
	statusUpdater := &widgets.CoalescingUpdater{Delay: updateInterval}
	p.activeScan = statusUpdater
	onStatus := func(text string) {
		statusUpdater.PostUpdate(func() {
			if p.activeScan == statusUpdater {
				p.summaryLabel.SetText(text)
			}
		})
	}
	p.placeholder.Hide()
	p.cancelScan = p.ioQueue.EnqueueJob(func(ctx context.Context) {
		data, err := training.ScanDataset(ctx, directory, p.deps.Config.Get().CacheDirectory, onStatus)
		canUndo := p.deps.newUndoStack(directory).Len() > 0
		widgets.RunOnUIThread(func() {
			if p.activeScan != statusUpdater {
				return
			}
			p.activeScan = nil
			p.undoButton.Enable()
			widgets.SetVisible(p.undoButton, canUndo)
			p.setDataset(data)
			if err != nil {
				p.deps.Notifier.ShowError(err)
			}
		})
	})
}

func (p *datasetPage) setDataset(data dataset.Dataset) {
	p.dataset = data
	p.refreshItems()
	p.onChanged()
}

// refreshItems rebuilds the grid, with skipped files first, and preserves the selection.
func (p *datasetPage) refreshItems() {
	p.items = nil
	for _, skipped := range p.dataset.Skipped {
		p.items = append(p.items, datasetItem{Path: skipped.Path, skipReason: skipped.Reason})
	}
	for _, entry := range p.dataset.Images {
		p.items = append(p.items, datasetItem{Image: entry})
	}
	hasNoProblem := func(item datasetItem) bool { return item.describeProblem() == "" }
	problemItems := slices.DeleteFunc(slices.Clone(p.items), hasNoProblem)
	p.summaryLabel.Text = ""
	if len(p.items) > 0 {
		skippedCount := len(p.dataset.Skipped)
		p.summaryLabel.Text = fmt.Sprintf("%d images, %d with a problem · %d skipped",
			len(p.dataset.Images), len(problemItems)-skippedCount, skippedCount)
	}
	widgets.SetVisible(p.toolbar, len(p.items) > 0)
	widgets.SetVisible(p.placeholder, len(p.items) == 0)
	if p.problemFilter.Checked {
		p.items = problemItems
	}
	if index := p.findEditedIndex(); index < 0 {
		p.grid.UnselectAll()
		p.editItem(datasetItem{})
	} else {
		p.grid.Select(index)
		p.editItem(p.items[index])
	}
	p.view.Refresh()
}
