package train

import (
	"fyne.io/fyne/v2"

	"eddy/engine/appconfig"
	"eddy/training"
	"eddy/training/dataset"
	"eddy/ui/appstate"
	"eddy/ui/dialogs"
	"eddy/ui/filemanager"
	"eddy/ui/jobs"
	"eddy/ui/notification"
	"eddy/ui/prefs"
)

// Dependencies holds the services that the tab uses.
type Dependencies struct {
	Window      fyne.Window
	Config      *appconfig.Provider
	Prefs       *prefs.Store
	ActiveModel *appstate.ActiveModel
	Scheduler   *jobs.Scheduler
	Notifier    *notification.Notifier
	Dialogs     *dialogs.Presenter
	FileManager *filemanager.Launcher
}

func (d Dependencies) newTrainingDependencies() training.Dependencies {
	return training.NewDependencies(d.ActiveModel.Loader, d.Scheduler.LoadUncachedModel)
}

func (d Dependencies) newUndoStack(datasetDirectory string) dataset.UndoStack {
	return dataset.NewUndoStack(datasetDirectory, d.Config.Get().ConfigDirectory)
}
