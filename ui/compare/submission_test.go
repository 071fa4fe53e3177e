package compare

import (
	"errors"
	"testing"
	"testing/synctest"

	"eddy/engine"
	"eddy/engine/enginetest"
	"eddy/engine/request"
	"eddy/ui/apptest"
)

// A blockingModel blocks in WithOverrides until unblock is closed, and then rejects the negative prompt "invalid".
type blockingModel struct {
	*enginetest.Model
	unblock chan struct{}
}

func (m *blockingModel) WithOverrides(req request.Request) (engine.Model, error) {
	<-m.unblock
	if req.NegativePrompt == "invalid" {
		return nil, request.NewSettingError("negative", errors.New("unreadable file"))
	}
	return m, nil
}

// If Start called WithOverrides on the test's goroutine, synctest would report a deadlock.
func TestStartValidatesSnapshotOfFormInBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &blockingModel{Model: &enginetest.Model{}, unblock: make(chan struct{})}
		f := newFixtureWithLoader(t, model.Model, apptest.NewStubLoader(model))
		f.Start()
		f.setField("negative", "invalid")
		close(model.unblock)
		f.waitUntilIdle()
		if len(f.gridCells) == 0 || f.gridCells[0].state != stateFinished {
			t.Fatalf("cell states = %v, banner = %q", f.listCellStates(), f.Notifier.Label.Text)
		}

		const expected = "Unreadable file."
		f.runComparison()
		hint := f.form.Field("negative").HintLabel.Text
		if hint != expected || f.Notifier.Label.Text != expected {
			t.Errorf("hint = %q, banner = %q, expected %q", hint, f.Notifier.Label.Text, expected)
		}
		if negative := f.latestSweep.SettingValues["negative"]; negative != "" {
			t.Errorf("negative prompt of the latest sweep = %q, expected that of the valid submission", negative)
		}
	})
}
