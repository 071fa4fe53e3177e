package generate

import (
	"eddy/ui/apptest"
)

func newDependencies(fixture apptest.Fixture) Dependencies {
	return Dependencies{
		Window:      fixture.Window,
		Config:      fixture.Config,
		Prefs:       fixture.Prefs,
		ActiveModel: fixture.ActiveModel,
		Scheduler:   fixture.Scheduler,
		Notifier:    fixture.Notifier,
		Navigator:   fixture.Navigator,
		FileEvents:  fixture.FileEvents,
		Dialogs:     fixture.Dialogs,
		FileManager: fixture.FileManager,
		Importer:    fixture.Importer,
	}
}
