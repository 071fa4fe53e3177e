package generate

import (
	"context"
	"errors"
	"image"
	"log"
	"slices"

	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/models/filematch"
	"eddy/ui/prefs"
	"eddy/ui/widgets"
)

// startJob submits job to the device queue. If job is still being validated, completeJobValidation calls it again,
// so that an invalid job never preempts training or a draft.
func (t *Tab) startJob(job *generationJob) {
	if job.isValidating {
		t.actionPanel.ShowProgress(0, "Starting…")
		t.cancelRunningJob = func() { t.handleJobEnd(context.Canceled) }
		return
	}
	batch := job.QueuedJob // a copy, since the UI goroutine updates job
	t.livePreview.cancelDraft()
	t.actionPanel.ShowProgress(0, t.deps.Scheduler.WaitingStatus())
	runJob := func(ctx context.Context, cache *modelcache.ModelCache) error {
		widgets.RunOnUIThread(func() { t.actionPanel.ShowProgress(0, "Starting…") })
		if err := ctx.Err(); err != nil {
			return err
		}
		caption := batch.Request.FormatCaption(func(setting request.Setting) bool { return setting.Key != "negative" })
		log.Printf("generating %d with %s: %s", batch.ImageCount, batch.ModelReference, caption)
		return t.generateAndSaveImages(ctx, cache, batch)
	}
	t.cancelRunningJob = t.deps.Scheduler.SubmitDeviceJob(runJob, t.handleJobEnd)
}

// generateAndSaveImages runs on the device queue. An image that cannot be saved stays in the preview pane for a retry.
func (t *Tab) generateAndSaveImages(ctx context.Context, cache *modelcache.ModelCache, batch prefs.QueuedJob) error {
	if err := fsutil.EnsureWritableDirectory(t.deps.Config.Get().OutputDirectory); err != nil {
		return err
	}
	filematch.RecordUsedPaths(t.deps.ActiveModel.Loader, batch.ModelReference, batch.Request)
	newCallbacks := func(imageIndex int) pipeline.Callbacks { return t.newProgressCallbacks(batch, imageIndex) }
	return generateImages(ctx, cache, batch, newCallbacks, func(result *imageResult) (err error) {
		result.path, err = result.SaveToDirectory(t.deps.Config.Get().OutputDirectory)
		widgets.RunOnUIThread(func() { t.handleGeneratedImage(result) })
		return err
	})
}

func generateImages(
	ctx context.Context, cache *modelcache.ModelCache, batch prefs.QueuedJob,
	newCallbacks func(imageIndex int) pipeline.Callbacks, onResult func(*imageResult) error,
) error {
	model, err := cache.ActivateModel(ctx, batch.ModelReference)
	if err != nil {
		return err
	}
	onGenerated := func(_ int, generated pipeline.GenerationResult) error {
		result := newImageResult(gallery.GeneratedImage{
			Model:   model.Info().Name,
			Request: generated.Request,
			Hashes:  generated.Hashes,
			Image:   generated.Image,
		}, "")
		result.modelReference = batch.ModelReference
		result.duration = generated.Duration
		return onResult(result)
	}
	return pipeline.GenerateImages(ctx, model, batch.Request, batch.ImageCount, newCallbacks, onGenerated)
}

func (t *Tab) newProgressCallbacks(batch prefs.QueuedJob, imageIndex int) pipeline.Callbacks {
	var progressUpdater, previewUpdater widgets.CoalescingUpdater
	return pipeline.Callbacks{
		OnProgress: func(progress pipeline.Progress) {
			stepFraction := float32(progress.CompletedSteps) / float32(progress.TotalSteps)
			batchFraction := (float32(imageIndex) + stepFraction) / float32(batch.ImageCount)
			progressUpdater.PostUpdate(func() {
				t.actionPanel.ShowProgress(batchFraction, progress.FormatProgress(imageIndex, batch.ImageCount))
			})
		},
		OnPreview: func(preview *image.RGBA) {
			displayImage := resizeForDisplay(preview)
			previewUpdater.PostUpdate(func() {
				t.previewPane.showStepPreview(displayImage, batch.Request.Prompt)
				t.thumbnailBar.highlightPath("")
			})
		},
	}
}

func (t *Tab) handleGeneratedImage(result *imageResult) {
	runningJob := t.queue.running
	runningJob.Request = runningJob.Request.AdvanceSeed(1)
	runningJob.ImageCount--
	t.recordSaveAttempt(result)
	t.showResult(result)
	if result.modelReference != t.deps.ActiveModel.Reference {
		return
	}
	t.livePreview.recordDuration(result)
	if t.isSeedRandom() {
		t.showSeed(result.Request.Seed) // so that drafts use the seed of this image
	}
}

// handleJobEnd pauses the queue after an error, which the next jobs would probably repeat.
// The failed job returns to the front of the queue if other jobs are pending or the output directory is unwritable.
func (t *Tab) handleJobEnd(err error) {
	endedJob := t.queue.running
	t.queue.running = nil
	t.cancelRunningJob = nil
	t.actionPanel.ShowIdleState()
	t.previewPane.markUnfinished()
	if err == nil || errors.Is(err, context.Canceled) {
		t.updateQueue()
		return
	}
	t.deps.Notifier.ShowError(err)
	shouldRequeue := len(t.queue.pending) > 0 || errors.Is(err, fsutil.ErrUnwritable)
	if endedJob.ImageCount > 0 && shouldRequeue {
		t.queue.pending = slices.Insert(t.queue.pending, 0, endedJob)
	}
	t.setQueuePaused(true)
}
