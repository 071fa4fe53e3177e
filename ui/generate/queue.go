package generate

import (
	"context"
	"log"
	"slices"
	"sync/atomic"

	"eddy/engine/queue"
	"eddy/engine/request"
	"eddy/ui/prefs"
	"eddy/ui/widgets"
)

// A generationJob is a queue entry. Its Request and ImageCount describe the remaining images.
type generationJob struct {
	prefs.QueuedJob
	isPaused     bool // until the user resumes the queue
	isValidating bool // not yet submitted to the device, but persisted so that quitting does not lose it
}

// A jobQueue submits one job at a time to the device, so that the pending jobs can be reordered.
type jobQueue struct {
	running *generationJob
	pending []*generationJob

	store         prefs.JobStore
	storeQueue    *queue.Queue // serializes access to store
	unwrittenJobs atomic.Pointer[[]prefs.QueuedJob]
}

func (q *jobQueue) listJobs() []*generationJob {
	if q.running == nil {
		return q.pending
	}
	return append([]*generationJob{q.running}, q.pending...)
}

// restoreOrphanedJobs queues the jobs of earlier processes. They are paused, since one may have caused a crash.
func (t *Tab) restoreOrphanedJobs() {
	t.queue.store.ConfigDirectory = t.deps.Config.Get().ConfigDirectory
	t.queue.storeQueue = t.deps.Scheduler.NewQueue()
	t.deps.Scheduler.AddShutdownHook(t.queue.store.Close)
	t.queue.storeQueue.EnqueueJob(func(context.Context) {
		orphanedJobs := t.queue.store.ClaimOrphanedJobs()
		widgets.RunOnUIThread(func() {
			for _, orphaned := range orphanedJobs {
				t.queue.pending = append(t.queue.pending, &generationJob{QueuedJob: orphaned, isPaused: true})
			}
			t.updateQueue()
		})
	})
}

// updateQueue starts the next job if none is running, and updates the queue panel and the job store.
func (t *Tab) updateQueue() {
	nextIndex := slices.IndexFunc(t.queue.pending, func(job *generationJob) bool { return !job.isPaused })
	if nextIndex >= 0 && t.queue.running == nil {
		t.queue.running = t.queue.pending[nextIndex]
		t.queue.pending = slices.Delete(t.queue.pending, nextIndex, nextIndex+1)
		t.startJob(t.queue.running)
	}
	t.queuePanel.refreshView()
	t.persistQueue()
}

// persistQueue includes a job for each image that could not be saved, so that the next launch can regenerate it.
func (t *Tab) persistQueue() {
	var storedJobs []prefs.QueuedJob
	for _, result := range t.unsavedResults {
		retryJob := prefs.QueuedJob{ModelReference: result.modelReference, Request: result.Request, ImageCount: 1}
		storedJobs = append(storedJobs, retryJob)
	}
	for _, job := range t.queue.listJobs() {
		if job.ImageCount > 0 {
			storedJobs = append(storedJobs, job.QueuedJob)
		}
	}
	superseded := t.queue.unwrittenJobs.Swap(&storedJobs)
	if superseded != nil { // the write that is already queued will use storedJobs
		return
	}
	t.queue.storeQueue.EnqueueJob(func(context.Context) {
		latest := t.queue.unwrittenJobs.Swap(nil)
		if err := t.queue.store.WriteJobs(*latest); err != nil {
			log.Printf("cannot persist the queue: %v", err)
		}
	})
}

func (t *Tab) enqueueJobs(modelReference string, imageCount int, requests ...request.Request) {
	for _, req := range requests {
		job := &generationJob{ModelReference: modelReference, Request: req, ImageCount: imageCount}
		t.queue.pending = append(t.queue.pending, job)
	}
	t.updateQueue()
}

// enqueueUnvalidatedJob queues a job for the active model that generates nothing before completeJobValidation.
// It takes its position at once, so that the order of submissions is preserved and Stop applies to it.
func (t *Tab) enqueueUnvalidatedJob(req request.Request, imageCount int) *generationJob {
	job := &generationJob{
		ModelReference: t.deps.ActiveModel.Reference,
		Request:        req,
		ImageCount:     imageCount,
		isValidating:   true,
	}
	t.queue.pending = append(t.queue.pending, job)
	t.updateQueue()
	return job
}

// completeJobValidation lets job run, or removes it if err is not nil.
func (t *Tab) completeJobValidation(job *generationJob, err error) {
	if err != nil {
		t.cancelJob(job)
		return
	}
	job.isValidating = false
	if job == t.queue.running {
		t.startJob(job)
	}
}

func (t *Tab) setQueuePaused(isPaused bool) {
	for _, job := range t.queue.pending {
		job.isPaused = isPaused
	}
	t.updateQueue()
}

// moveJob adds offset to the index of a pending job, clamped to the queue's bounds.
func (t *Tab) moveJob(job *generationJob, offset int) {
	index := slices.Index(t.queue.pending, job)
	if index < 0 {
		return
	}
	otherJobs := slices.Delete(t.queue.pending, index, index+1)
	newIndex := min(max(index+offset, 0), len(otherJobs))
	t.queue.pending = slices.Insert(otherJobs, newIndex, job)
	t.updateQueue()
}

// cancelJob does not pause the other jobs, unlike Stop.
func (t *Tab) cancelJob(job *generationJob) {
	if job == t.queue.running {
		t.cancelRunningJob()
	}
	t.queue.pending = slices.DeleteFunc(t.queue.pending, func(other *generationJob) bool { return other == job })
	t.updateQueue()
}

func (t *Tab) cancelPendingJobs() {
	t.queue.pending = nil
	t.updateQueue()
}
