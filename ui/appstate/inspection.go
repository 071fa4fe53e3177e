package appstate

import (
	"context"

	"eddy/engine"
	"eddy/engine/modelcache"
)

// An inspection is a pending call of InspectModel.
type inspection struct {
	deferredCallbacks []func(ok bool)
	canceledCount     int // of the leading deferredCallbacks, which CancelLoading has canceled
}

// InspectModel runs inspect on the loaded model in the background, and then calls onDone. Callbacks that wait for the
// model, such as that of a click on Generate, are deferred until after onDone, so that they see its effect.
// The active model does not change in between, since model loads use the same queue.
func (a *ActiveModel) InspectModel(inspect func(engine.Model), onDone func()) {
	model := a.Model
	current := &inspection{}
	a.pendingInspection = current
	a.scheduler.SubmitLookupJob(func(context.Context, *modelcache.ModelCache) error {
		inspect(model)
		return nil
	}, func(error) {
		if a.pendingInspection == current {
			a.pendingInspection = nil
		}
		onDone()
		for i, callback := range current.deferredCallbacks {
			a.runCallback(callback, i >= current.canceledCount)
		}
	})
}

// runCallback calls callback with ok, but defers a success while an inspection is pending.
func (a *ActiveModel) runCallback(callback func(ok bool), ok bool) {
	if ok && a.pendingInspection != nil {
		a.pendingInspection.deferredCallbacks = append(a.pendingInspection.deferredCallbacks, callback)
		return
	}
	callback(ok)
}
