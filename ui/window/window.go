// Package window implements the main window: its header, menus and preferences, and the wiring of its tabs.
package window

import (
	"cmp"
	"fmt"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"eddy/assets"
	"eddy/engine/appconfig"
	"eddy/engine/modelcache"
	"eddy/models"
	"eddy/ui/appstate"
	"eddy/ui/apptheme"
	"eddy/ui/compare"
	"eddy/ui/dialogs"
	"eddy/ui/filemanager"
	"eddy/ui/generate"
	"eddy/ui/jobs"
	modelstab "eddy/ui/models"
	"eddy/ui/navigation"
	"eddy/ui/notification"
	"eddy/ui/paramimport"
	"eddy/ui/prefs"
	"eddy/ui/train"
	"eddy/ui/widgets"
)

var (
	defaultSize     = fyne.NewSize(1180, 760)
	maxRestoredSize = fyne.NewSquareSize(8192)
)

// A tab is one page of the window.
type tab interface {
	Title() string
	View() fyne.CanvasObject
	Start() // Ctrl+Enter
	Stop()  // Escape
	// SetShown notifies the tab that it has become visible or hidden.
	SetShown(bool)
}

// A Window is the main window. It implements navigation.Navigator.
type Window struct {
	fyne.Window
	OnQuit func()

	config      *appconfig.Provider
	prefs       *prefs.Store
	activeModel *appstate.ActiveModel
	scheduler   *jobs.Scheduler
	notifier    *notification.Notifier
	fileEvents  *navigation.FileEvents
	dialogs     *dialogs.Presenter
	fileManager *filemanager.Launcher
	importer    *paramimport.Importer

	header      *header
	tabStack    *fyne.Container
	generateTab *generate.Tab
	compareTab  *compare.Tab
	trainTab    *train.Tab
	modelsTab   *modelstab.Tab
	tabs        []tab
	activeTab   tab
}

// New builds the window, and loads modelReference in the background, or the last used model if it is empty.
// The tabs find and inspect models with loader, and jobs load them with loadModel. Saving the preferences replaces the
// Config in loader.Config.
func New(app fyne.App, loader models.Loader, modelReference string, loadModel modelcache.ModelLoader) *Window {
	store := prefs.Open(loader.Config.Get().ConfigDirectory)
	app.SetIcon(fyne.NewStaticResource("icon.png", assets.Icon))
	app.Settings().SetTheme(apptheme.Mode(store.Theme).Theme())
	w := &Window{Window: app.NewWindow("Eddy"), tabStack: container.NewStack()}
	w.createServices(loader, store, loadModel)
	w.createTabs()
	for _, t := range w.tabs { // hidden rather than absent, so that a theme change refreshes them
		t.View().Hide()
		w.tabStack.Add(t.View())
	}
	w.header = newHeader(w)
	w.bindEvents()
	w.SetMainMenu(w.buildMainMenu())
	w.SetPadded(false)
	w.SetContent(widgets.NewBorderLayout(widgets.NewColumn(0, w.header.view, w.notifier.View), nil, nil, w.tabStack))

	lastReference := models.BuiltInModelName
	if len(store.RecentModels) > 0 {
		lastReference = store.RecentModels[0]
	}
	w.activeModel.Reference = cmp.Or(loader.MakeAbsoluteReference(modelReference), lastReference)
	w.generateTab.RestoreState()
	w.compareTab.LoadForm()
	w.showTab(w.generateTab)
	w.restoreSize()
	w.activeModel.SelectModel(w.activeModel.Reference, w.handleInitialLoad)
	return w
}

func (w *Window) bindEvents() {
	w.SetOnDropped(w.handleDrop)
	w.Canvas().AddShortcut(&fyne.ShortcutPaste{}, func(fyne.Shortcut) {
		w.importer.ImportPastedParameters(fyne.CurrentApp().Clipboard().Content())
	})
	widgets.BindStartStopKeys(w.Canvas(), func() { w.activeTab.Start() }, func() { w.activeTab.Stop() })
	w.OnQuit = w.Close
	w.SetCloseIntercept(w.RequestQuit)
}

func (w *Window) restoreSize() {
	w.Resize(defaultSize)
	savedSize := fyne.NewSize(w.prefs.WindowWidth, w.prefs.WindowHeight)
	if savedSize.Width > 0 && savedSize.Height > 0 {
		w.Resize(savedSize.Min(maxRestoredSize))
	}
}

func (w *Window) handleInitialLoad(isLoaded bool) {
	if !isLoaded && w.activeModel.Reference != models.BuiltInModelName && !w.activeModel.IsLoading() {
		w.loadFallbackModel()
	}
	if err := w.config.Get().PreferencesErr; err != nil && isLoaded {
		const format = "the default directories are in use until you save the preferences again, since %w"
		w.notifier.ShowError(fmt.Errorf(format, err))
	}
}

// loadFallbackModel loads the built-in model after a failed load, and shows the error of that load again.
func (w *Window) loadFallbackModel() {
	loadErr := w.notifier.LastError
	w.activeModel.SelectModel(models.BuiltInModelName, func(bool) { w.notifier.ShowError(loadErr) })
}

// wrapWithShowTab returns a function that shows t and then calls evaluate.
func (w *Window) wrapWithShowTab(t tab, evaluate train.EvaluateLoRAFunc) train.EvaluateLoRAFunc {
	return func(lora string, editPrompt func(string) string) {
		w.showTab(t)
		evaluate(lora, editPrompt)
	}
}

func (w *Window) showTab(t tab) {
	if w.activeTab != nil {
		w.activeTab.SetShown(false)
		w.activeTab.View().Hide()
	}
	w.Canvas().Unfocus()
	w.activeTab = t
	t.View().Show()
	w.tabStack.Refresh()
	w.header.highlightTab(t)
	t.SetShown(true)
}

// ActivityTracker returns the tracker of the window's device jobs.
func (w *Window) ActivityTracker() *jobs.ActivityTracker { return w.scheduler.ActivityTracker }

// Shutdown ends all jobs and saves the preferences. Call it once the window has closed.
func (w *Window) Shutdown() error {
	w.activeTab.SetShown(false)
	size := w.Canvas().Size()
	w.scheduler.Shutdown()
	w.prefs.WindowWidth, w.prefs.WindowHeight = size.Components()
	w.prefs.ScheduleSave()
	return w.prefs.Flush()
}
