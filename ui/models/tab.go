// Package models implements the Models tab, which lists the installed models and downloads more.
// A Tab is accessed only on the UI goroutine. Its jobs update it through widgets.RunOnUIThread.
package models

import (
	"context"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"eddy/models/components"
	"eddy/ui/widgets"
)

// A Tab lists the installed items and the catalog, and manages downloads and search paths.
type Tab struct {
	deps        Dependencies
	browser     *browser
	searchPaths *searchPathPanel
	downloads   *downloadManager
	view        fyne.CanvasObject

	cancelScan context.CancelFunc // nil unless a scan is in progress
	scanCount  int                // started so far; only the results of the last one are shown
}

// New builds the tab, which reads no files until it is shown.
func New(deps Dependencies) *Tab {
	t := &Tab{deps: deps}
	t.searchPaths = newSearchPathPanel(deps, t.startScan)
	t.downloads = newDownloadManager(deps, t.startScan)
	t.browser = newBrowser(deps, t.downloads)
	t.downloads.onEnqueued = t.browser.list.Refresh
	sidebar := container.NewVScroll(nil)
	sidebar.Content = widgets.WithPadding(16, widgets.Margin, widgets.ForwardScrollEvents(sidebar, t.searchPaths.view))
	entryView := widgets.WithPadding(10, widgets.Margin, t.downloads.entryView)
	actions := widgets.NewColumn(-10, entryView, t.downloads.actionPanel.View)
	t.view = widgets.NewTabPage(sidebar, actions, t.browser.view, t.browser.detailView)
	deps.ActiveModel.AddModelListener(t.browser.list.Refresh)
	return t
}

// Title returns the tab's title.
func (t *Tab) Title() string { return "Models" }

// View returns the tab's content.
func (t *Tab) View() fyne.CanvasObject { return t.view }

// Start downloads the entered reference, or loads the entered path.
func (t *Tab) Start() { t.downloads.submitEntry() }

// Stop cancels all downloads.
func (t *Tab) Stop() { t.downloads.cancelDownloads() }

// SetShown rescans when the tab is shown, since other programs also add files.
func (t *Tab) SetShown(isShown bool) {
	if isShown {
		t.deps.Window.Canvas().Focus(t.browser.searchEntry)
		t.startScan()
	}
}

// EnqueueDownload downloads reference, such as OWNER/REPO, after any pending download.
func (t *Tab) EnqueueDownload(reference string) { t.downloads.enqueueDownload(reference) }

// DownloadMissingComponents downloads the components that a model lacks, and then selects that model.
func (t *Tab) DownloadMissingComponents(missing components.MissingComponentsError) {
	t.downloads.downloadComponents(missing)
}

// ShowCatalog selects the catalog category.
func (t *Tab) ShowCatalog() { t.browser.selectCategory(catalogCategory) }

// AddSearchPath adds directory to the model search paths.
func (t *Tab) AddSearchPath(directory string) { t.searchPaths.addPath(directory) }

// startScan supersedes any scan in progress.
func (t *Tab) startScan() {
	if t.cancelScan != nil {
		t.cancelScan()
	}
	t.scanCount++
	scanNumber := t.scanCount
	postUpdate := func(update func()) {
		widgets.RunOnUIThread(func() {
			if scanNumber == t.scanCount {
				update()
			}
		})
	}
	t.browser.setScanning(true)
	t.cancelScan = t.deps.Scheduler.ScanQueue.EnqueueJob(func(ctx context.Context) {
		t.runScan(ctx, scanNumber == 1, postUpdate)
	})
}

// runScan lists the installed items first, and then adds each model's memory estimate as it is computed.
func (t *Tab) runScan(ctx context.Context, isFirstScan bool, postUpdate func(update func())) {
	catalogItems := listCatalogItems(t.deps.Loader)
	if isFirstScan { // the first scan of a large collection is slow
		postUpdate(func() { t.browser.setItems(catalogItems) })
	}
	searchPaths, _ := t.deps.Loader.Locator().ListSearchPaths() // scanErrors includes this error
	installedItems, scanErrors := t.deps.Loader.ListInstalled(ctx)
	if ctx.Err() != nil {
		return
	}
	var items []listItem
	for _, installed := range installedItems {
		items = append(items, newInstalledListItem(installed))
	}
	items = append(items, catalogItems...)
	postUpdate(func() {
		t.browser.setItems(items)
		t.searchPaths.showPaths(searchPaths, installedItems, scanErrors)
	})
	for i, installed := range installedItems {
		if ctx.Err() != nil {
			break
		}
		if !installed.IsInspected() {
			item := newInstalledListItem(t.deps.Loader.InspectModel(installed))
			postUpdate(func() { t.browser.replaceItem(i, item) })
		}
	}
	postUpdate(func() {
		t.cancelScan = nil
		t.browser.setScanning(false)
	})
}
