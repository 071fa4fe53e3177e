package window

import (
	"context"
	"testing"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/engine/fsutil"
	"eddy/models"
	"eddy/ui/uitest"
	"eddy/ui/widgets"
)

func TestStopCancelsModelLoadAndGeneratesNothing(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	app := uitest.NewApp(t)
	model := &enginetest.Model{}
	w := New(app, newTestLoader(), "", func(ctx context.Context, name string, _ func(string)) (engine.Model, error) {
		if name == "blocking" {
			<-ctx.Done()
		}
		return model, ctx.Err()
	})
	t.Cleanup(func() { devicetest.Must(0, w.Shutdown()) })
	app.WaitUntil("the model", func() bool { return w.activeModel.Model != nil })
	hasStopButton := func() bool {
		for _, button := range uitest.FindVisibleObjects[*widgets.Button](w.activeTab.View()) {
			if button.Text == "Stop" {
				return true
			}
		}
		return false
	}
	for _, currentTab := range w.tabs[:2] { // Generate and Compare
		w.showTab(currentTab)
		w.activeModel.SelectModel("blocking")
		currentTab.Start()
		if !hasStopButton() {
			t.Fatalf("%s has no Stop button", currentTab.Title())
		}
		currentTab.Stop()
		app.WaitUntil(currentTab.Title()+" to stop", func() bool { return !hasStopButton() })
		isLoadCanceled := !w.activeModel.IsLoading() && w.activeModel.Reference == models.BuiltInModelName
		hasOutput := fsutil.NewOSDirectory(appconfig.LoadConfig().OutputDirectory).Exists()
		if !isLoadCanceled || w.notifier.View.Visible() || hasOutput {
			t.Errorf("%s: model = %s, banner = %q", currentTab.Title(), w.activeModel.Reference, w.notifier.Label.Text)
		}
	}
}
