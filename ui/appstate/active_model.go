// Package appstate holds the model that is selected in the window.
package appstate

import (
	"cmp"
	"context"
	"log"
	"path/filepath"

	"eddy/engine"
	"eddy/engine/modelcache"
	"eddy/engine/request"
	"eddy/engine/textutil"
	"eddy/models"
	"eddy/models/filematch"
	"eddy/ui/jobs"
	"eddy/ui/logging"
	"eddy/ui/notification"
	"eddy/ui/prefs"
	"eddy/ui/widgets"
)

// ActiveModel is the model that all tabs use. Use it only on the UI goroutine.
type ActiveModel struct {
	Reference string       // the name or path that loads Model
	Model     engine.Model // nil until a model has loaded; for inspection only, since only device jobs run models

	Loader models.Loader // finds and inspects files; jobs load models through the scheduler

	prefs             *prefs.Store
	scheduler         *jobs.Scheduler
	notifier          *notification.Notifier
	pendingLoad       *modelLoad  // nil unless a model is loading
	pendingInspection *inspection // nil unless InspectModel is running
	modelListeners    []func()
	statusListeners   []func(text string)
}

type modelLoad struct {
	reference string
	cancel    context.CancelFunc
	callbacks []func(ok bool)
}

// NewActiveModel returns an ActiveModel with no model loaded.
func NewActiveModel(
	loader models.Loader, store *prefs.Store, scheduler *jobs.Scheduler, notifier *notification.Notifier,
) *ActiveModel {
	return &ActiveModel{Loader: loader, prefs: store, scheduler: scheduler, notifier: notifier}
}

// Info describes the model. Until one has loaded, it has only the fields that the preferences cache for Reference.
func (a *ActiveModel) Info() engine.ModelInfo {
	if a.Model == nil {
		return a.prefs.ModelInfo[a.Reference].BuildModelInfo()
	}
	return a.Model.Info()
}

// IsLoading reports whether a model is loading.
func (a *ActiveModel) IsLoading() bool { return a.pendingLoad != nil }

// AddModelListener registers listener, which is called after each successful load.
func (a *ActiveModel) AddModelListener(listener func()) {
	a.modelListeners = append(a.modelListeners, listener)
}

// AddStatusListener registers listener for the texts passed to ReportStatus.
func (a *ActiveModel) AddStatusListener(listener func(text string)) {
	a.statusListeners = append(a.statusListeners, listener)
}

// ReportStatus publishes the progress of a model load or download. An empty text marks its end.
func (a *ActiveModel) ReportStatus(text string) {
	for _, listener := range a.statusListeners {
		listener(text)
	}
}

// SelectModel loads reference in the background and makes it the active model, canceling any other pending load.
// It then calls each of callbacks with whether the load succeeded.
func (a *ActiveModel) SelectModel(reference string, callbacks ...func(ok bool)) {
	if a.IsLoading() && a.pendingLoad.reference == reference {
		a.pendingLoad.callbacks = append(a.pendingLoad.callbacks, callbacks...)
		return
	}
	a.CancelLoading()
	load := &modelLoad{reference: reference, callbacks: callbacks}
	a.pendingLoad = load
	a.ReportStatus("Loading " + textutil.TruncateText(filepath.Base(reference), 40) + "…")

	var statusUpdater widgets.CoalescingUpdater
	onStatus := func(text string) { statusUpdater.PostUpdate(func() { a.ReportStatus(text) }) }
	var model engine.Model
	load.cancel = a.scheduler.SubmitLookupJob(func(ctx context.Context, cache *modelcache.ModelCache) (err error) {
		model, err = cache.LoadModel(ctx, reference, onStatus)
		if err != nil {
			return err
		}
		filematch.RecordUsedPaths(a.Loader, reference, request.Request{})
		return nil
	}, func(err error) { a.finishLoad(load, model, err) })
}

func (a *ActiveModel) finishLoad(load *modelLoad, model engine.Model, err error) {
	if a.pendingLoad == load {
		a.pendingLoad = nil
	} else {
		err = context.Canceled // the job may have completed before it saw the cancellation
	}
	a.notifier.ShowError(err)
	if err == nil {
		a.setModel(load.reference, model)
	}
	if !a.IsLoading() {
		a.ReportStatus("")
	}
	for _, callback := range load.callbacks {
		a.runCallback(callback, err == nil)
	}
}

func (a *ActiveModel) setModel(reference string, model engine.Model) {
	a.Reference = reference
	a.Model = model
	a.prefs.ModelInfo[reference] = prefs.NewCachedModelInfo(model.Info())
	a.prefs.AddRecentModel(reference)
	log.Print("opened ", logging.DescribeModel(model.Info()))
	for _, listener := range a.modelListeners {
		listener()
	}
}

// RunWithModel calls callback once reference is the active model. It does not call it if the load fails.
func (a *ActiveModel) RunWithModel(reference string, callback func()) {
	onLoaded := func(ok bool) {
		if ok {
			callback()
		}
	}
	if reference == a.Reference && a.Model != nil && !a.IsLoading() {
		a.runCallback(onLoaded, true)
		return
	}
	a.SelectModel(reference, onLoaded)
}

// RunWhenLoaded calls callback after the pending load, if any, with whether it succeeded.
// If no model is loaded or loading, it loads Reference, or the built-in model if Reference is empty.
func (a *ActiveModel) RunWhenLoaded(callback func(ok bool)) {
	switch {
	case a.IsLoading():
		a.SelectModel(a.pendingLoad.reference, callback)
	case a.Model == nil:
		a.SelectModel(cmp.Or(a.Reference, models.BuiltInModelName), callback)
	default:
		a.runCallback(callback, true)
	}
}

// CancelLoading cancels the pending load, if any, and the callbacks that wait for an inspection.
func (a *ActiveModel) CancelLoading() {
	if a.pendingInspection != nil {
		a.pendingInspection.canceledCount = len(a.pendingInspection.deferredCallbacks)
	}
	if a.IsLoading() {
		a.pendingLoad.cancel()
		a.pendingLoad = nil
	}
}
