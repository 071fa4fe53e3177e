package compare

import (
	"fyne.io/fyne/v2"

	"eddy/engine/appconfig"
	"eddy/ui/appstate"
	"eddy/ui/dialogs"
	"eddy/ui/form"
	"eddy/ui/jobs"
	"eddy/ui/maskeditor"
	"eddy/ui/navigation"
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
	FileEvents  *navigation.FileEvents
	Dialogs     *dialogs.Presenter
}

func (d Dependencies) buildFormDependencies() form.Dependencies {
	return form.Dependencies{
		Window:      d.Window,
		Prefs:       d.Prefs,
		ActiveModel: d.ActiveModel,
		Scheduler:   d.Scheduler,
		Notifier:    d.Notifier,
		Dialogs:     d.Dialogs,
	}
}

func (d Dependencies) buildInitImageDependencies() maskeditor.Dependencies {
	return maskeditor.Dependencies{
		Window:      d.Window,
		ActiveModel: d.ActiveModel,
		Scheduler:   d.Scheduler,
		Notifier:    d.Notifier,
		Dialogs:     d.Dialogs,
	}
}
