package gallery

import (
	"context"
	"time"

	"eddy/engine/appconfig"
	"eddy/engine/gallery"
	"eddy/engine/queue"
	"eddy/ui/widgets"
)

const (
	idleToBusyRatio = 30 // of the poll interval to the duration of the previous poll
	minPollInterval = time.Second
	maxPollInterval = 10 * time.Second
)

// A directoryPoller polls the output directory while the tab is shown. File system notifications miss changes on
// network drives, and on macOS would keep every file open.
type directoryPoller struct {
	config    *appconfig.Provider
	onListing func(gallery.Listing)
	onTrash   func(restorableCount int)

	queue         *queue.Queue
	cancelPolling context.CancelFunc
	trigger       chan struct{}
	index         gallery.Index // accessed only on queue
}

func (p *directoryPoller) setRunning(isRunning bool) {
	if p.cancelPolling != nil {
		p.cancelPolling()
	}
	if isRunning {
		p.cancelPolling = p.queue.EnqueueJob(p.runPollLoop)
	}
}

func (p *directoryPoller) triggerPoll() {
	select {
	case p.trigger <- struct{}{}:
	default:
	}
}

func (p *directoryPoller) runPollLoop(ctx context.Context) {
	for isFirstPoll := true; ctx.Err() == nil; isFirstPoll = false {
		startTime := time.Now()
		p.pollDirectory(ctx)
		if isFirstPoll {
			locateTrash(p.config).PurgeExpiredBatches(startTime)
		}
		interval := min(max(idleToBusyRatio*time.Since(startTime), minPollInterval), maxPollInterval)
		select {
		case <-ctx.Done():
		case <-p.trigger:
		case <-time.After(interval):
		}
	}
}

func (p *directoryPoller) pollDirectory(ctx context.Context) {
	config := p.config.Get()
	if config.OutputDirectory != p.index.Directory {
		p.index = gallery.Index{Directory: config.OutputDirectory}
	}
	p.index.CacheDirectory = config.CacheDirectory
	p.index.UpdateEntries(ctx, func(listing gallery.Listing) {
		widgets.RunOnUIThread(func() { p.onListing(listing) })
	})
	_, restorable := locateTrash(p.config).FindLastBatch()
	widgets.RunOnUIThread(func() { p.onTrash(len(restorable)) })
}
