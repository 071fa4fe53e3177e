package generate

import (
	"cmp"
	"context"
	"maps"

	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/ui/widgets"
)

// Start validates the form and queues its request, once a model has loaded.
func (t *Tab) Start() {
	if t.isWaitingForModel {
		return
	}
	t.isWaitingForModel = true
	if t.cancelRunningJob == nil {
		t.actionPanel.ShowProgress(0, "Starting…")
	}
	t.deps.ActiveModel.RunWhenLoaded(func(ok bool) {
		t.isWaitingForModel = false
		if ok {
			t.submitForm()
		}
		if t.cancelRunningJob == nil {
			t.actionPanel.ShowIdleState()
		}
	})
}

// Stop cancels the running job and pauses the queue, or cancels the model load that Start is waiting for.
func (t *Tab) Stop() {
	if t.cancelRunningJob != nil {
		t.setQueuePaused(true)
		t.cancelRunningJob()
	} else if t.isWaitingForModel {
		t.deps.ActiveModel.CancelLoading()
	}
}

// submitForm queues the form's request at once, and validates it in the background.
func (t *Tab) submitForm() {
	submission := t.form.NewSubmission()
	imageCount, countErr := t.parseImageCount()
	isSeedRandom := t.isSeedRandom()
	var job *generationJob // nil if the form is malformed
	if countErr == nil && !submission.HasParseError() {
		t.form.ShowValidationError(nil)
		req := submission.Request
		if isSeedRandom {
			req.Seed = request.NewRandomSeed()
		}
		job = t.enqueueUnvalidatedJob(req, imageCount)
	}
	t.enqueueValidation(submission.Validate, func(requestErr error) {
		err := cmp.Or(requestErr, countErr)
		t.form.ShowSubmissionResult(submission, err)
		if job == nil {
			return
		}
		if err == nil {
			t.form.AddPromptToHistory(job.Request.Prompt)
			if isSeedRandom && job.ModelReference == t.deps.ActiveModel.Reference {
				t.showSeed(job.Request.Seed)
			}
		}
		t.completeJobValidation(job, err)
	})
}

// enqueueValidation runs validate, which may read files and lower graphs, and then calls onDone on the UI goroutine.
// The calls of onDone are in submission order.
func (t *Tab) enqueueValidation(validate func(context.Context) error, onDone func(error)) {
	t.validationQueue.EnqueueJob(func(ctx context.Context) {
		if ctx.Err() != nil { // the window is closing
			return
		}
		err := validate(ctx)
		widgets.RunOnUIThread(func() { onDone(err) })
	})
}

func (t *Tab) generateWithPrompt(prompt string) {
	t.form.ReplaceFieldValues(map[string]string{"prompt": prompt})
	t.Start()
}

// generateFromNoise removes any init image and mask, sets values, and starts.
func (t *Tab) generateFromNoise(values map[string]string) {
	maps.Copy(values, t.initImagePanel.BuildRemovalValues())
	t.form.ReplaceFieldValues(values)
	t.Start()
}

// EnqueueGeneration queues a job with values instead of the form's settings.
func (t *Tab) EnqueueGeneration(values map[string]string, imageCount int) {
	model := t.deps.ActiveModel.Model
	req, err := model.Info().Defaults.WithSettings(values)
	t.deps.Notifier.ShowError(err)
	if err != nil {
		return
	}
	job := t.enqueueUnvalidatedJob(req, imageCount)
	validate := func(context.Context) (err error) {
		req, err = model.Info().NewRequest(values) // may read the init image, to compute the default size
		if err != nil {
			return err
		}
		return pipeline.ValidateRequest(model, req)
	}
	t.enqueueValidation(validate, func(err error) {
		if err != nil {
			t.deps.Notifier.ShowError(err)
		}
		job.Request = req
		t.updateQueue()
		t.completeJobValidation(job, err)
	})
}

// EnqueuePromptFile queues a job for each prompt in the file at path, with the form's other settings.
func (t *Tab) EnqueuePromptFile(path string) {
	t.deps.ActiveModel.RunWhenLoaded(func(ok bool) {
		if ok {
			t.submitPromptFile(path)
		}
	})
}

func (t *Tab) submitPromptFile(path string) {
	submission := t.form.NewSubmission()
	imageCount, countErr := t.parseImageCount()
	model := t.deps.ActiveModel.Model
	modelReference := t.deps.ActiveModel.Reference
	isSeedLocked := !t.isSeedRandom()
	var requests []request.Request
	expandPrompts := func(context.Context, *modelcache.ModelCache) error {
		lines, err := request.ReadPrompts(path)
		if err != nil {
			return err
		}
		requests, err = pipeline.ExpandPromptLines(model, submission.Request, lines, isSeedLocked)
		return err
	}
	t.enqueueValidation(submission.Validate, func(requestErr error) {
		formErr := cmp.Or(requestErr, countErr)
		t.form.ShowSubmissionResult(submission, formErr)
		if formErr != nil {
			return
		}
		// A long file would delay later submissions in validationQueue.
		t.deps.Scheduler.SubmitLookupJob(expandPrompts, func(err error) {
			t.deps.Notifier.ShowError(err)
			if err == nil {
				t.enqueueJobs(modelReference, imageCount, requests...)
			}
		})
	})
}
