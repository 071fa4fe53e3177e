package generate

import (
	"context"
	"os"
	"testing"

	"fyne.io/fyne/v2/test"

	"fyne.io/fyne/v2"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/enginetest"
	"eddy/engine/gallery"
	"eddy/engine/modelcache"
	"eddy/engine/request"
	"eddy/ui/apptest"
	"eddy/ui/widgets"
)

type tabFixture struct {
	*Tab
	apptest.Fixture
	t *testing.T
}

func newFixture(t *testing.T, model engine.Model) tabFixture {
	return newFixtureWithLoader(t, apptest.NewStubLoader(model))
}

func newFixtureWithLoader(t *testing.T, loader modelcache.ModelLoader) tabFixture {
	return showNewTab(t, apptest.New(t, loader))
}

// restartFixture returns a new tab that uses the current EDDY_HOME.
func restartFixture(t *testing.T) tabFixture {
	return showNewTab(t, apptest.RestartApp(t, apptest.NewStubLoader(&enginetest.Model{})))
}

func showNewTab(t *testing.T, app apptest.Fixture) tabFixture {
	f := tabFixture{Tab: New(newDependencies(app)), Fixture: app, t: t}
	f.ShowView(f.View())
	f.waitUntilIdle()
	return f
}

func (f tabFixture) waitUntilIdle() {
	f.t.Helper()
	for {
		f.WaitUntil("all jobs to end", f.isIdle)
		f.flushSubmissions()
		if f.isIdle() {
			return
		}
	}
}

func (f tabFixture) isIdle() bool {
	isGenerating := f.cancelRunningJob != nil || f.livePreview.cancelJob != nil
	return !f.ActiveModel.IsLoading() && !isGenerating && !f.form.IsValidating()
}

// flushSubmissions waits for the pending validations, and then for the prompt files that they have submitted.
func (f tabFixture) flushSubmissions() {
	f.t.Helper()
	isFlushed := false
	f.enqueueValidation(func(context.Context) error { return nil }, func(error) {
		f.Scheduler.SubmitLookupJob(
			func(context.Context, *modelcache.ModelCache) error { return nil },
			func(error) { isFlushed = true },
		)
	})
	f.WaitUntil("the submissions", func() bool { return isFlushed })
}

func (f tabFixture) setField(key, text string) { f.form.Field(key).SetText(text) }

func (f tabFixture) tapAndWait(button *widgets.Button) {
	f.t.Helper()
	if !button.Visible() {
		f.t.Fatalf("button %q is hidden", button.Text)
	}
	test.Tap(button)
	f.waitUntilIdle()
}

func (f tabFixture) generateAndWait() {
	f.t.Helper()
	f.tapAndWait(f.actionPanel.Button)
}

func (f tabFixture) displayedRequest() request.Request { return f.previewPane.result.Request }
func (f tabFixture) bannerText() string                { return f.Notifier.Label.Text }
func (f tabFixture) thumbnailCount() int               { return len(f.thumbnailBar.row.Objects) }
func (f tabFixture) topDialog() fyne.CanvasObject      { return f.Window.Canvas().Overlays().Top() }

// readSavedRequests returns the requests of the images in the output directory, newest first.
func (f tabFixture) readSavedRequests() (requests []request.Request) {
	for _, path := range gallery.ListRecentImages(appconfig.LoadConfig().OutputDirectory, 100) {
		imageMetadata, err := gallery.ReadMetadata(path)
		if err != nil {
			f.t.Fatal(err)
		}
		requests = append(requests, imageMetadata.GenerationParameters.Request)
	}
	return requests
}

func (f tabFixture) countSavedImages() int { return len(f.readSavedRequests()) }

// replaceOutputDirectoryWithFile makes saving fail.
func replaceOutputDirectoryWithFile() error {
	if err := os.RemoveAll(appconfig.LoadConfig().OutputDirectory); err != nil {
		return err
	}
	return os.WriteFile(appconfig.LoadConfig().OutputDirectory, nil, 0o600)
}
