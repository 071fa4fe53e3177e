package models

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"fyne.io/fyne/v2"

	"eddy/engine/fsutil"
	"eddy/engine/textutil"
	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/hub"
	"eddy/ui/widgets"
)

// A downloadManager runs downloads one at a time, concurrently with device jobs.
type downloadManager struct {
	deps                   Dependencies
	onEnqueued, onFinished func()
	cancelFuncs            map[string]context.CancelFunc // of the pending downloads, by reference
	pendingComponents      map[string]bool               // the references that incompleteModel still lacks
	incompleteModel        string

	entry       *widgets.Entry
	entryView   fyne.CanvasObject
	actionPanel *widgets.ActionPanel
}

func newDownloadManager(deps Dependencies, onFinished func()) *downloadManager {
	m := &downloadManager{
		deps:        deps,
		onFinished:  onFinished,
		cancelFuncs: map[string]context.CancelFunc{},
		entry:       widgets.NewEntry(1),
	}
	m.actionPanel = widgets.NewActionPanel("Get", m.submitEntry, m.cancelDownloads)
	m.entry.PlaceHolder = "OWNER/REPO"
	m.entry.OnSubmitted = func(string) { m.submitEntry() }
	hint := widgets.NewHintLabel("Its name or URL on Hugging Face, or a local path.")
	m.entryView = widgets.NewLabeledControl("Another model, LoRA or VAE", nil, hint, m.entry)
	return m
}

// submitEntry loads the entered path if it exists, and otherwise downloads the entered reference.
func (m *downloadManager) submitEntry() {
	input := strings.TrimSpace(m.entry.Text)
	if input == "" {
		m.deps.Window.Canvas().Focus(m.entry)
		return
	}
	localPath := fsutil.ResolveUserPath(input)
	if _, err := os.Stat(localPath); err == nil {
		m.deps.Navigator.UseItem(discovery.Model, localPath)
		return
	}
	m.enqueueDownload(input)
}

func (m *downloadManager) cancelDownloads() {
	for _, cancel := range m.cancelFuncs {
		cancel()
	}
}

// downloadComponents downloads the components that a model lacks, and selects the model when all have finished.
func (m *downloadManager) downloadComponents(missing components.MissingComponentsError) {
	m.pendingComponents = map[string]bool{}
	m.incompleteModel = missing.ModelName
	for _, entry := range missing.Downloads {
		m.pendingComponents[entry.Name] = true
		m.enqueueDownload(entry.Name)
	}
	m.deps.Notifier.ShowError(nil)
}

func (m *downloadManager) enqueueDownload(reference string) {
	if m.cancelFuncs[reference] != nil {
		return
	}
	repo, _ := hub.ParseReference(reference) // the download reports an invalid reference
	displayName := textutil.TruncateText(path.Base(repo.String()), 22)
	var progressUpdater widgets.CoalescingUpdater
	onProgress := func(progress hub.Progress) {
		progressUpdater.PostUpdate(func() { m.showProgress(displayName, progress) })
	}
	m.deps.Notifier.ShowError(nil)
	if len(m.cancelFuncs) == 0 {
		m.actionPanel.ShowProgress(0, "Looking up "+displayName)
	}
	m.cancelFuncs[reference] = m.deps.Scheduler.DownloadQueue.EnqueueJob(func(ctx context.Context) {
		item, err := m.downloadItem(ctx, reference, onProgress)
		widgets.RunOnUIThread(func() { m.finishDownload(reference, item, err) })
	})
	m.onEnqueued()
}

// downloadItem runs on the download queue.
func (m *downloadManager) downloadItem(
	ctx context.Context, reference string, onProgress func(hub.Progress),
) (discovery.Item, error) {
	var savedName string
	downloadErr := m.deps.Scheduler.ActivityTracker.TrackJob(func() (err error) {
		savedName, err = m.deps.Loader.Locator().PullFromHub(ctx, reference, onProgress)
		return err
	})
	if err := ctx.Err(); err != nil {
		return discovery.Item{}, err
	}
	if downloadErr != nil {
		return discovery.Item{}, downloadErr
	}
	return m.deps.Loader.Locator().IdentifyItem(savedName)
}

func (m *downloadManager) showProgress(displayName string, progress hub.Progress) {
	status := fmt.Sprintf("%s: %s", displayName, progress)
	if queuedCount := len(m.cancelFuncs) - 1; queuedCount > 0 {
		status += fmt.Sprintf(", then %d more", queuedCount)
	}
	m.actionPanel.ShowProgress(float32(progress.DownloadedBytes)/float32(max(1, progress.TotalBytes)), status)
	m.deps.ActiveModel.ReportStatus("Downloading " + status)
}

// finishDownload offers item instead of using it, since the user may have started another task.
func (m *downloadManager) finishDownload(reference string, item discovery.Item, err error) {
	delete(m.cancelFuncs, reference)
	if len(m.cancelFuncs) == 0 {
		m.actionPanel.ShowIdleState()
		m.deps.ActiveModel.ReportStatus("")
	}
	m.onFinished()
	if err != nil {
		m.deps.Notifier.ShowError(err)
		return
	}
	if m.pendingComponents[reference] {
		delete(m.pendingComponents, reference)
		if len(m.pendingComponents) == 0 {
			m.deps.Navigator.UseItem(discovery.Model, m.incompleteModel)
		}
		return
	}
	if strings.TrimSpace(m.entry.Text) == reference {
		m.entry.SetText("")
	}
	if item.Kind == discovery.Embedding { // a prompt refers to it by its base name
		item.Name = strings.TrimSuffix(path.Base(item.Name), ".safetensors")
	}
	if item.Kind != discovery.TextEncoder { // models locate text encoders automatically
		message := fmt.Sprintf("Downloaded %s, %s.", item.Name, item.DescribeKind())
		m.deps.Notifier.ShowUseAction(message, item.Kind, item.Name)
	}
}
