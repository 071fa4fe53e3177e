package gallery

import (
	"fyne.io/fyne/v2"

	"eddy/engine/appconfig"
	"eddy/ui/dialogs"
	"eddy/ui/filemanager"
	"eddy/ui/jobs"
	"eddy/ui/navigation"
	"eddy/ui/notification"
	"eddy/ui/paramimport"
)

// Dependencies holds the services that the tab uses.
type Dependencies struct {
	Window      fyne.Window
	Config      *appconfig.Provider
	Scheduler   *jobs.Scheduler
	Notifier    *notification.Notifier
	Navigator   navigation.Navigator
	FileEvents  *navigation.FileEvents
	Dialogs     *dialogs.Presenter
	FileManager *filemanager.Launcher
	Importer    *paramimport.Importer
}
