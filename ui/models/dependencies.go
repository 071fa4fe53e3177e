package models

import (
	"fyne.io/fyne/v2"

	"eddy/models"
	"eddy/ui/appstate"
	"eddy/ui/dialogs"
	"eddy/ui/filemanager"
	"eddy/ui/jobs"
	"eddy/ui/navigation"
	"eddy/ui/notification"
)

// Dependencies holds the services that the tab uses.
type Dependencies struct {
	Window      fyne.Window
	Loader      models.Loader
	ActiveModel *appstate.ActiveModel
	Scheduler   *jobs.Scheduler
	Notifier    *notification.Notifier
	Navigator   navigation.Navigator
	Dialogs     *dialogs.Presenter
	FileManager *filemanager.Launcher
}
