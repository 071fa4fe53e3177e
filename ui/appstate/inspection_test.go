package appstate_test

import (
	"fmt"
	"slices"
	"testing"

	"fyne.io/fyne/v2/container"

	"eddy/engine"
	"eddy/engine/enginetest"
	"eddy/ui/apptest"
)

func TestInspectModelDefersCallbacksThatWaitForModel(t *testing.T) {
	fixture := apptest.New(t, apptest.NewStubLoader(&enginetest.Model{}))
	fixture.ShowView(container.NewStack())
	activeModel := fixture.ActiveModel
	var events []string
	recordResult := func(ok bool) { events = append(events, fmt.Sprint(ok)) }
	startInspection := func(bool) {
		var name string
		activeModel.InspectModel(
			func(model engine.Model) { name = model.Info().Name },
			func() { events = append(events, name) },
		)
	}

	activeModel.SelectModel("another", startInspection, recordResult)
	fixture.WaitUntil("the callback of the load", func() bool { return len(events) == 2 })
	activeModel.RunWhenLoaded(startInspection)
	activeModel.RunWhenLoaded(recordResult)
	activeModel.CancelLoading()
	activeModel.RunWhenLoaded(recordResult)
	fixture.WaitUntil("the deferred callbacks", func() bool { return len(events) == 5 })

	if expected := []string{"flat", "true", "flat", "false", "true"}; !slices.Equal(events, expected) {
		t.Errorf("events = %q, expected %q", events, expected)
	}
}
