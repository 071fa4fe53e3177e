package compare

import (
	"image"
	"math"
	"strings"
	"testing"

	"fyne.io/fyne/v2/test"

	"eddy/engine/enginetest"
	"eddy/engine/gallery"
	"eddy/engine/modelcache"
	"eddy/ui/apptest"
)

type fixture struct {
	*Tab
	apptest.Fixture
	model         *enginetest.Model
	importedImage *gallery.GeneratedImage // the last one sent to the Generate tab
}

func newFixture(t *testing.T, model *enginetest.Model) fixture {
	return newFixtureWithLoader(t, model, apptest.NewStubLoader(model))
}

func newFixtureWithLoader(t *testing.T, model *enginetest.Model, loader modelcache.ModelLoader) fixture {
	f := fixture{Fixture: apptest.New(t, loader), model: model, importedImage: &gallery.GeneratedImage{}}
	deps := Dependencies{
		Window:      f.Window,
		Config:      f.Config,
		Prefs:       f.Prefs,
		ActiveModel: f.ActiveModel,
		Scheduler:   f.Scheduler,
		Notifier:    f.Notifier,
		FileEvents:  f.FileEvents,
		Dialogs:     f.Dialogs,
	}
	f.Tab = New(deps, GenerateTabCallbacks{
		Prompt:       func() string { return "a fox" },
		ImportResult: func(_ string, generated gallery.GeneratedImage) { *f.importedImage = generated },
	})
	f.ShowView(f.View())
	f.SetShown(true)
	return f
}

func (f fixture) setField(key, text string) { f.form.Field(key).SetText(text) }

func (f fixture) waitUntilIdle() {
	f.WaitUntil("the jobs to finish", func() bool { return !f.hasActiveJob && f.cancelResolve == nil })
}

func (f fixture) runComparison() {
	test.Tap(f.actionPanel.Button)
	f.waitUntilIdle()
}

func (f fixture) submitXAxisValue(text string) { f.resultPane.addValueEntry.OnSubmitted(text) }

// readDisplayedScale infers the CFG scale w from the first pixel of pane. For a prompt of two words the model outputs
// 0.2·w, so the result saturates at 5.
func readDisplayedScale(pane *imagePane) int {
	red := pane.imageLayer.Image.(*image.RGBA).Pix[0]
	return int(math.Round((float64(red)/127.5 - 1) / 0.2))
}

func (f fixture) listDisplayedScales() (scales []int) {
	for _, v := range f.resultPane.cellViews {
		scales = append(scales, readDisplayedScale(v.imagePane))
	}
	return scales
}

func (f fixture) joinCellLabels() string {
	var labels []string
	for _, v := range f.resultPane.cellViews {
		labels = append(labels, v.label)
	}
	return strings.Join(labels, ", ")
}

func (f fixture) listCellStates() (states []cellState) {
	for _, c := range f.gridCells {
		states = append(states, c.state)
	}
	return states
}
