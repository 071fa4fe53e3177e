package generate

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"fyne.io/fyne/v2/test"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/engine/gallery"
	"eddy/ui/uitest"
)

// newBlockedFixture returns a tab whose jobs block until unblock is called.
func newBlockedFixture(t *testing.T) (f tabFixture, unblock func()) {
	model := &enginetest.Model{}
	unblocked := make(chan struct{})
	f = newFixture(t, model)
	model.BeforeEvaluation = func(ctx context.Context, _ int) error {
		select {
		case <-unblocked:
		case <-ctx.Done():
		}
		return nil
	}
	return f, func() { close(unblocked) }
}

func (f tabFixture) submitPrompts(prompts ...string) {
	for _, prompt := range prompts {
		f.setField("prompt", prompt)
		if f.queuePanel.view.Visible() && f.queuePanel.addButton.Visible() {
			test.Tap(f.queuePanel.addButton)
		} else {
			test.Tap(f.actionPanel.Button)
		}
	}
}

// recordSavedPrompts returns a slice that receives the prompt of each image that is saved from now on.
func (f tabFixture) recordSavedPrompts() *[]string {
	var prompts []string
	f.FileEvents.AddSaveListener(func(path string) {
		prompts = append(prompts, devicetest.Must(gallery.ReadMetadata(path)).GenerationParameters.Request.Prompt)
	})
	return &prompts
}

func (f tabFixture) resumeQueue() {
	f.ShowQueue()
	f.tapAndWait(f.queuePanel.resumeButton)
}

func (f tabFixture) flushJobStore() {
	devicetest.Must(0, f.queue.storeQueue.RunWhenIdle(f.t.Context(), 0, func() error { return nil }))
}

func (f tabFixture) findJobRow(prompt string) *jobRow {
	f.t.Helper()
	for _, row := range uitest.FindVisibleObjects[*jobRow](f.topDialog()) {
		if row.titleLabel.Text == prompt {
			return row
		}
	}
	f.t.Fatalf("the queue does not list %q", prompt)
	return nil
}

func TestJobsAreAddedReorderedAndCanceledWhileOneRuns(t *testing.T) {
	f, unblock := newBlockedFixture(t)
	savedPrompts := f.recordSavedPrompts()
	if f.queuePanel.view.Visible() {
		t.Error("the panel of an empty queue is visible")
	}
	f.submitPrompts("a", "b", "c", "d", "e", "f")
	if actual := f.queuePanel.pendingLink.Text; actual != "5 waiting" {
		t.Errorf("link = %q, expected 5 waiting", actual)
	}
	f.queuePanel.pendingLink.OnTapped()
	test.Tap(f.findJobRow("e").moveToFrontButton)
	test.Tap(f.findJobRow("b").moveDownButton)
	test.Tap(f.findJobRow("f").moveUpButton)
	test.Tap(f.findJobRow("c").cancelButton)
	test.Tap(f.findJobRow("a").cancelButton)
	unblock()
	f.waitUntilIdle()
	if fmt.Sprint(*savedPrompts) != "[e b f d]" || f.queuePanel.view.Visible() {
		t.Errorf("saved = %v", *savedPrompts)
	}
}

func TestStopPausesQueue(t *testing.T) {
	f, unblock := newBlockedFixture(t)
	savedPrompts := f.recordSavedPrompts()
	f.submitPrompts("a", "b", "c")
	f.tapAndWait(f.actionPanel.Button) // Stop
	unblock()
	f.submitPrompts("now")
	f.waitUntilIdle()
	if fmt.Sprint(*savedPrompts) != "[now]" || f.queuePanel.pendingLink.Text != "2 paused" {
		t.Errorf("saved = %v, link = %q", *savedPrompts, f.queuePanel.pendingLink.Text)
	}
	f.resumeQueue()
	if fmt.Sprint(*savedPrompts) != "[now b c]" {
		t.Errorf("saved = %v", *savedPrompts)
	}
}

func TestQueueOfAnotherInstanceIsRestoredPausedOnlyAfterItExits(t *testing.T) {
	f, _ := newBlockedFixture(t)
	f.submitPrompts("a", "b")
	f.flushJobStore()
	second := restartFixture(t)
	second.flushJobStore()
	second.submitPrompts("second")
	second.waitUntilIdle()
	second.Quit()
	if len(second.queue.pending) > 0 {
		t.Error("a second instance claimed the jobs of a running one")
	}
	f.Quit()

	f = restartFixture(t)
	savedPrompts := f.recordSavedPrompts()
	f.WaitUntil("the jobs", func() bool { return f.queuePanel.pendingLink.Text == "2 paused" })
	if f.cancelRunningJob != nil || f.countSavedImages() != 1 {
		t.Fatal("a restored job started without Resume")
	}
	f.resumeQueue()
	f.flushJobStore()
	queueFiles, _ := os.ReadDir(filepath.Join(appconfig.LoadConfig().ConfigDirectory, "queues"))
	if fmt.Sprint(*savedPrompts) != "[a b]" || len(queueFiles) > 0 {
		t.Errorf("saved = %v, queue files = %v", *savedPrompts, queueFiles)
	}
}

func TestPromptFileIsValidatedAndQueued(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	path := filepath.Join(t.TempDir(), "list.txt")
	savedPrompts := f.recordSavedPrompts()
	f.setField("count", "2")
	devicetest.Must(0, os.WriteFile(path, []byte("a fox\n<lora:ink:1>"), 0o600))
	f.EnqueuePromptFile(path)
	f.WaitUntil("the error", func() bool { return strings.HasPrefix(f.bannerText(), "list.txt, line 2:") })
	devicetest.Must(0, os.WriteFile(path, []byte("a fox\r\n\r\nan owl\r\n"), 0o600))
	f.EnqueuePromptFile(path)
	f.WaitUntil("the images", func() bool { return len(*savedPrompts) == 4 })
	if fmt.Sprint(*savedPrompts) != "[a fox a fox an owl an owl]" {
		t.Errorf("saved = %v", *savedPrompts)
	}
}

func TestSaveFailureRetainsImageAndQueue(t *testing.T) {
	model := &enginetest.Model{}
	f := newFixture(t, model)
	savedPrompts := f.recordSavedPrompts()
	otherDirectory := t.TempDir()
	replaceOnce := sync.OnceValue(replaceOutputDirectoryWithFile)
	model.BeforeEvaluation = func(context.Context, int) error { return replaceOnce() }
	f.setField("count", "2")
	f.submitPrompts("a", "b")
	f.waitUntilIdle()
	f.ActiveModel.SelectModel("another") // which clears the preview pane
	f.waitUntilIdle()
	panel := f.queuePanel
	if panel.unsavedLink.Text != "1 not saved" || panel.pendingLink.Text != "2 paused" {
		t.Fatalf("links = %q and %q", panel.unsavedLink.Text, panel.pendingLink.Text)
	}
	panel.unsavedLink.OnTapped()
	f.tapAndWait(f.previewPane.saveToButton)
	if f.topDialog() == nil {
		t.Error("no directory dialog is shown")
	}
	f.saveResult(f.previewPane.result, otherDirectory)
	f.WaitUntil("the image to be saved", func() bool { return f.UnsavedImageCount() == 0 })

	devicetest.Must(0, os.Remove(appconfig.LoadConfig().OutputDirectory)) // a missing directory is created again
	f.resumeQueue()
	otherImageCount := len(gallery.ListRecentImages(otherDirectory, 9))
	if fmt.Sprint(*savedPrompts) != "[a a b b]" || otherImageCount != 1 || f.countSavedImages() != 3 {
		t.Errorf("saved = %v", *savedPrompts)
	}
}

func TestUnsavedImageIsRegeneratedAfterRestart(t *testing.T) {
	model := &enginetest.Model{}
	f := newFixture(t, model)
	model.BeforeEvaluation = func(context.Context, int) error { return replaceOutputDirectoryWithFile() }
	f.submitPrompts("a")
	f.waitUntilIdle()
	expected := f.unsavedResults[0].Request
	f.Quit()

	devicetest.Must(0, os.Remove(appconfig.LoadConfig().OutputDirectory))
	f = restartFixture(t)
	f.WaitUntil("the job", func() bool { return f.queuePanel.pendingLink.Text == "1 paused" })
	f.resumeQueue()
	if saved := f.readSavedRequests(); len(saved) != 1 || saved[0] != expected {
		t.Errorf("saved = %v, expected %v", saved, expected)
	}
}
