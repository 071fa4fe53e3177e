// Package apptest builds the dependencies of a tab for tests.
package apptest

import (
	"context"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/appconfig/configtest"
	"eddy/engine/modelcache"
	"eddy/models"
	"eddy/ui/appstate"
	"eddy/ui/dialogs"
	"eddy/ui/filemanager"
	"eddy/ui/jobs"
	"eddy/ui/navigation"
	"eddy/ui/notification"
	"eddy/ui/paramimport"
	"eddy/ui/prefs"
	"eddy/ui/uitest"
	"eddy/ui/widgets"
)

// A Fixture holds a headless window and the services that tabs depend on.
type Fixture struct {
	uitest.App
	Window      fyne.Window
	Config      *appconfig.Provider
	Prefs       *prefs.Store
	ActiveModel *appstate.ActiveModel
	Scheduler   *jobs.Scheduler
	Notifier    *notification.Notifier
	Navigator   *StubNavigator
	FileEvents  *navigation.FileEvents
	Dialogs     *dialogs.Presenter
	FileManager *filemanager.Launcher
	Importer    *paramimport.Importer
	Quit        func() // stops all jobs and saves the preferences; also runs at test cleanup
}

// NewStubLoader returns a loader that returns model for every reference.
func NewStubLoader(model engine.Model) modelcache.ModelLoader {
	return func(context.Context, string, func(string)) (engine.Model, error) { return model, nil }
}

// New returns a Fixture with an empty EDDY_HOME.
func New(t *testing.T, loader modelcache.ModelLoader) Fixture {
	configtest.SetHome(t, t.TempDir())
	return RestartApp(t, loader)
}

// RestartApp returns a Fixture that uses the current EDDY_HOME.
func RestartApp(t *testing.T, loader modelcache.ModelLoader) Fixture {
	config := appconfig.LoadConfig()
	modelLoader := models.NewLoader(nil, config)
	f := Fixture{
		App:        uitest.NewApp(t),
		Prefs:      prefs.Open(config.ConfigDirectory),
		Config:     modelLoader.Config,
		Scheduler:  jobs.NewScheduler(loader),
		Navigator:  &StubNavigator{t: t},
		FileEvents: &navigation.FileEvents{},
	}
	f.Window = f.NewWindow("")
	f.Notifier = notification.NewNotifier(f.Window, f.Navigator)
	f.ActiveModel = appstate.NewActiveModel(modelLoader, f.Prefs, f.Scheduler, f.Notifier)
	f.Dialogs = dialogs.NewPresenter(f.Window, f.Notifier.ShowError)
	f.FileManager = filemanager.NewLauncher(f.Notifier.ShowError)
	f.Importer = paramimport.NewImporter(paramimport.Dependencies{
		ActiveModel: f.ActiveModel,
		Scheduler:   f.Scheduler,
		Notifier:    f.Notifier,
		Navigator:   f.Navigator,
	})
	f.Quit = func() {
		f.Scheduler.Shutdown()
		f.Prefs.ScheduleSave()
		if err := f.Prefs.Flush(); err != nil {
			t.Error(err)
		}
	}
	t.Cleanup(f.Quit)
	return f
}

// ShowView shows view below the banner, and waits for the model to load.
func (f Fixture) ShowView(view fyne.CanvasObject) {
	f.Window.SetContent(container.NewBorder(f.Notifier.View, nil, nil, nil, view))
	f.Window.Resize(fyne.NewSize(1280, 800))
	f.ActiveModel.RunWhenLoaded(func(bool) {})
	f.WaitUntil("the model", func() bool { return !f.ActiveModel.IsLoading() })
}

// FlushDiskQueue waits for the jobs on the disk queue, and runs the updates that they post.
func (f Fixture) FlushDiskQueue() {
	isFlushed := false
	f.Scheduler.DiskQueue.EnqueueJob(func(context.Context) { widgets.RunOnUIThread(func() { isFlushed = true }) })
	f.WaitUntil("the disk queue", func() bool { return isFlushed })
}
