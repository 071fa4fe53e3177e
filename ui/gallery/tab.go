// Package gallery implements the Gallery tab, which searches the saved images and reuses their parameters.
package gallery

import (
	"context"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"eddy/engine/gallery"
	"eddy/engine/queue"
	"eddy/ui/widgets"
)

const keyboardHelp = "Shift or Ctrl (Cmd on a Mac) with a click or the arrows selects several.\n\n" +
	"Enter or a double click enlarges, F marks a favorite, and Delete can be undone."

// A Tab is the Gallery tab. It must be used on the UI goroutine.
type Tab struct {
	deps           Dependencies
	writeClipboard func(png []byte) error

	listing       *gallery.Listing // nil before the first poll
	pathsToSelect []string         // once they are listed
	poller        *directoryPoller

	writeQueue        *queue.Queue
	pendingWriteCount int
	cancelWrite       context.CancelFunc

	filters                 *filterBar
	grid                    *thumbnailGrid
	details                 *detailsPanel
	buttons                 actionButtons
	exportForm              *exportForm
	statusLabel, emptyLabel *widget.Label
	restoreButton           *widgets.Button
	viewer                  *imageViewer
	view                    fyne.CanvasObject
}

// New builds the tab, which reads no file until it is shown.
func New(deps Dependencies) *Tab {
	t := &Tab{
		deps:           deps,
		writeClipboard: writeClipboardImage,
		writeQueue:     deps.Scheduler.NewQueue(),
		details:        newDetailsPanel(deps.Scheduler.NewQueue()),
		exportForm:     newExportForm(deps),
		emptyLabel:     &widget.Label{Importance: widget.LowImportance, Alignment: fyne.TextAlignCenter},
	}
	t.poller = &directoryPoller{
		config:    deps.Config,
		onListing: t.setListing,
		onTrash:   t.updateRestoreButton,
		queue:     deps.Scheduler.NewQueue(),
		trigger:   make(chan struct{}, 1),
	}
	deps.FileEvents.AddSaveListener(func(string) { t.poller.triggerPoll() })
	t.buildActionButtons()
	t.buildGrid()
	t.buildFilterBar()
	t.viewer = newImageViewer(t.details.enlargedImage, t.grid)

	gridArea := container.NewStack(t.grid, container.NewCenter(t.emptyLabel), t.viewer)
	content := container.NewBorder(widgets.WithPadding(4, 0, t.filters.view), nil, nil, nil, gridArea)
	paddedContent := widgets.WithPadding(8, widgets.Margin, content)
	t.view = widgets.NewTabPage(t.details.view, t.buttons.view, paddedContent, t.buildStatusBar())
	t.showSelection()
	return t
}

func (t *Tab) buildGrid() {
	thumbnails := widgets.NewThumbnailCache(thumbnailSide, t.deps.Scheduler.NewQueue)
	t.grid = newThumbnailGrid(t.deps, thumbnails)
	t.grid.onSelectionChanged = t.showSelection
	toggleViewer := func() { t.setViewerVisible(!t.viewer.Visible()) }
	focusSearch := func() { t.deps.Window.Canvas().Focus(t.filters.searchEntry) }
	searchShortcut := &desktop.CustomShortcut{KeyName: fyne.KeyF, Modifier: fyne.KeyModifierShortcutDefault}
	// Backspace without a modifier must not delete, since the user may have meant it for the search entry.
	deleteShortcut := &desktop.CustomShortcut{KeyName: fyne.KeyBackspace, Modifier: fyne.KeyModifierShortcutDefault}
	t.grid.keyBindings = map[string]func(){
		string(fyne.KeyReturn):                     toggleViewer,
		string(fyne.KeyEnter):                      toggleViewer,
		string(fyne.KeyF):                          t.toggleFavorite,
		string(fyne.KeyDelete):                     t.deleteSelectedImages,
		deleteShortcut.ShortcutName():              t.deleteSelectedImages,
		searchShortcut.ShortcutName():              focusSearch,
		new(fyne.ShortcutSelectAll).ShortcutName(): t.grid.selectAll,
		new(fyne.ShortcutCopy).ShortcutName():      t.copyImage,
		new(fyne.ShortcutUndo).ShortcutName():      t.undoDelete,
	}
}

func (t *Tab) buildFilterBar() {
	t.filters = newFilterBar(func() {
		t.pathsToSelect = nil
		t.grid.ScrollToOffset(0)
		t.applyFilters()
	})
	t.filters.searchEntry.OnSubmitted = func(string) {
		t.focusGrid()
		t.grid.TypedKey(&fyne.KeyEvent{Name: fyne.KeyHome})
	}
}

func (t *Tab) buildStatusBar() fyne.CanvasObject {
	t.statusLabel = widgets.NewSingleLineHint("")
	t.restoreButton = widgets.NewFlatButton("", theme.ContentUndoIcon(), func() {
		t.focusGrid()
		t.undoDelete()
	})
	t.restoreButton.Hide()
	directoryButton := widgets.NewFlatButton("Directory", theme.FolderOpenIcon(), t.showInFileManager)
	status := widgets.CenterVertically(widgets.TrimPadding(t.statusLabel))
	row := container.NewBorder(nil, nil, nil, container.NewHBox(t.restoreButton, directoryButton), status)
	return widgets.WithMinHeight(44, widgets.WithPadding(4, widgets.Margin, row))
}

// Title returns the tab's label.
func (t *Tab) Title() string { return "Gallery" }

// View returns the tab's content.
func (t *Tab) View() fyne.CanvasObject { return t.view }

// SetShown polls the output directory only while the tab is shown.
func (t *Tab) SetShown(isShown bool) {
	t.poller.setRunning(isShown)
	if isShown {
		t.focusGrid()
	}
}

// Start reuses the generation parameters of the selected image.
func (t *Tab) Start() {
	if selected := t.grid.listSelectedEntries(); len(selected) == 1 && selected[0].Model == "" {
		t.importExternalParameters()
	} else {
		t.readSelectedParameters(t.deps.Importer.ReuseParameters)
	}
}

// Stop cancels the latest pending write, or else closes the image viewer, or else clears the selection.
func (t *Tab) Stop() {
	switch {
	case t.pendingWriteCount > 0:
		t.cancelWrite()
	case t.viewer.Visible():
		t.setViewerVisible(false)
	default:
		t.grid.selectIndex(noIndex, 0)
	}
}

func (t *Tab) focusGrid() { t.deps.Window.Canvas().Focus(t.grid) }

func (t *Tab) setViewerVisible(isVisible bool) {
	widgets.SetVisible(t.viewer, isVisible)
	t.showSelection()
}

func (t *Tab) setListing(listing gallery.Listing) {
	t.listing = &listing
	t.filters.updateModelOptions(listing.Entries)
	t.applyFilters()
}

func (t *Tab) updateRestoreButton(restorableCount int) {
	if text := "Undo: restore " + formatImageCount(restorableCount); text != t.restoreButton.Text {
		t.restoreButton.Text = text
		t.restoreButton.Hidden = restorableCount == 0
		t.view.Refresh()
	}
}

func (t *Tab) applyFilters() {
	if t.listing == nil {
		return
	}
	t.grid.setEntries(t.filters.buildQuery(time.Now()).FilterEntries(t.listing.Entries))
	if t.grid.selectPaths(t.pathsToSelect) {
		t.pathsToSelect = nil
		t.grid.ScrollTo(t.grid.cursorIndex)
	}
	t.grid.notifySelectionChanged()
	t.updateStatus()
}

func (t *Tab) updateStatus() {
	if t.listing == nil {
		return
	}
	totalCount := len(t.listing.Entries)
	matchCount := len(t.grid.entries)
	statusText := formatImageCount(totalCount)
	if matchCount < totalCount {
		statusText = humanize.Comma(int64(matchCount)) + " of " + statusText
	}
	emptyText := ""
	switch {
	case t.listing.UnindexedCount > 0:
		statusText += " · reading the metadata of " + humanize.Comma(int64(t.listing.UnindexedCount)) + "…"
	case totalCount == 0:
		emptyText = "No images yet.\nThose you generate appear here, as do saved X/Y plots."
	case matchCount == 0:
		emptyText = "No image matches."
	}
	t.statusLabel.SetText(statusText)
	t.emptyLabel.SetText(emptyText)
}

func (t *Tab) showSelection() {
	selected := t.grid.listSelectedEntries()
	t.buttons.updateState(selected)
	if len(selected) == 1 {
		t.details.showEntry(selected[0], t.viewer.Visible())
		return
	}
	widgets.SetVisible(t.viewer, false)
	if len(selected) == 0 {
		t.details.showText("Select an image", keyboardHelp)
	} else {
		t.details.showText(formatImageCount(len(selected))+" selected", keyboardHelp)
	}
}

func formatImageCount(count int) string {
	return humanize.Comma(int64(count)) + " " + english.PluralWord(count, "image", "")
}
