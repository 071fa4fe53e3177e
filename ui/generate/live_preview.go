package generate

import (
	"context"
	"strings"
	"time"

	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/ui/prefs"
)

// maxDraftDuration is the longest estimated generation time at which slider changes generate drafts.
const maxDraftDuration = 500 * time.Millisecond

// livePreview is the state of drafts: images that slider changes generate, and that are saved only on request.
type livePreview struct {
	secondsPerCostUnit float64            // the minimum measured; 0 before the first measurement
	cancelJob          context.CancelFunc // nil unless a draft is being generated
	latestJobID        int
	isStale            bool // a slider has moved since the draft started
}

// estimateCost is proportional to the generation time of req.
func estimateCost(req request.Request) float64 {
	const overheadEvaluations = 3 // the approximate cost of prompt encoding and VAE decoding
	passFactor := 1.0
	if req.HiresScale > 1 {
		passFactor += req.HiresScale * req.HiresScale
	}
	evaluationCount := req.CountModelEvaluations() + overheadEvaluations
	return passFactor * float64(evaluationCount) * float64(req.Size.Width*req.Size.Height)
}

// recordDuration keeps the minimum, so that a temporary system load does not disable drafts.
func (l *livePreview) recordDuration(result *imageResult) {
	if result.Request.InitImage != "" || result.Request.HiresScale > 1 { // these skip sampling steps
		return
	}
	if result.Request.ReferenceImages != "" { // estimateCost omits their tokens
		return
	}
	duration := max(result.duration, time.Microsecond) // the Windows clock may not have advanced
	secondsPerCostUnit := duration.Seconds() / estimateCost(result.Request)
	if l.secondsPerCostUnit == 0 || secondsPerCostUnit < l.secondsPerCostUnit {
		l.secondsPerCostUnit = secondsPerCostUnit
	}
}

func (l *livePreview) isFastEnough(req request.Request) bool {
	isCostKnown := l.secondsPerCostUnit > 0 && req.ReferenceImages == ""
	return isCostKnown && l.secondsPerCostUnit*estimateCost(req) < maxDraftDuration.Seconds()
}

func (l *livePreview) cancelDraft() {
	l.isStale = false
	if l.cancelJob != nil {
		l.cancelJob()
	}
}

// updateDraft generates a draft from the form. It lets a running draft finish, or a continuous drag would show none.
func (t *Tab) updateDraft() {
	model := t.deps.ActiveModel.Model
	if model == nil || t.cancelRunningJob != nil {
		return
	}
	t.livePreview.isStale = t.livePreview.cancelJob != nil
	if t.livePreview.isStale {
		return
	}
	req, err := t.parseForm()
	needsPrompt := strings.TrimSpace(req.Prompt) == "" && !model.Info().Unconditional
	if err != nil || needsPrompt || !t.livePreview.isFastEnough(req) {
		return
	}
	isValid := func() bool { return pipeline.ValidateRequest(model, req) == nil }
	t.submitDraftJob(t.showResult, isValid, req)
}

// warmUpModel runs a small model twice without showing the results: to create its sessions, and to measure its speed.
func (t *Tab) warmUpModel() {
	t.livePreview.cancelDraft()
	t.livePreview.secondsPerCostUnit = 0
	info := t.deps.ActiveModel.Model.Info()
	if !info.IsSmall() {
		return
	}
	warmUpRequest := info.Defaults
	warmUpRequest.Steps = 1
	timedRequest := info.Defaults
	timedRequest.Steps = min(timedRequest.Steps, 10)
	t.submitDraftJob(func(*imageResult) {}, nil, warmUpRequest, timedRequest)
}

// submitDraftJob generates an image for each of requests, and passes the last one to onResult.
// If isValid is not nil, the job calls it first and skips the requests on false: the form shows that error.
func (t *Tab) submitDraftJob(onResult func(*imageResult), isValid func() bool, requests ...request.Request) {
	modelReference := t.deps.ActiveModel.Reference
	t.livePreview.latestJobID++
	jobID := t.livePreview.latestJobID

	var lastResult *imageResult
	newCallbacks := func(int) pipeline.Callbacks { return pipeline.Callbacks{} }
	storeResult := func(result *imageResult) error { //nolint:unparam // generateImages requires this signature
		lastResult = result
		return nil
	}
	generateDrafts := func(ctx context.Context, cache *modelcache.ModelCache) error {
		if isValid != nil && !isValid() {
			return nil
		}
		for _, req := range requests {
			batch := prefs.QueuedJob{ModelReference: modelReference, Request: req, ImageCount: 1}
			if err := generateImages(ctx, cache, batch, newCallbacks, storeResult); err != nil {
				return err
			}
		}
		return nil
	}
	t.livePreview.cancelJob = t.deps.Scheduler.SubmitDeviceJob(generateDrafts, func(err error) {
		if jobID != t.livePreview.latestJobID { // the warm-up of another model has started
			return
		}
		t.livePreview.cancelJob = nil
		if err != nil {
			t.deps.Notifier.ShowError(err)
		} else if lastResult != nil && modelReference == t.deps.ActiveModel.Reference {
			t.livePreview.recordDuration(lastResult)
			onResult(lastResult)
		}
		if t.livePreview.isStale {
			t.updateDraft()
		}
	})
}
