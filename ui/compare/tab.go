// Package compare implements the Compare tab: an X/Y plot of the CFG scale against any other setting.
// GenerateTabCallbacks holds the operations of the Generate tab that this tab calls.
package compare

import (
	"context"

	"fyne.io/fyne/v2"

	"eddy/engine/gallery"
	"eddy/engine/sweep"
	"eddy/ui/form"
	"eddy/ui/maskeditor"
	"eddy/ui/referencepanel"
	"eddy/ui/widgets"
)

// GenerateTabCallbacks read the prompt of the Generate tab, and send a cell to it.
type GenerateTabCallbacks struct {
	Prompt       func() string
	ImportResult func(modelReference string, generated gallery.GeneratedImage)
}

// A Tab is accessed only on the UI goroutine. Its jobs update it through widgets.RunOnUIThread.
type Tab struct {
	deps        Dependencies
	generateTab GenerateTabCallbacks
	form        *form.Form
	actionPanel *widgets.ActionPanel
	resultPane  *resultPane
	view        fyne.CanvasObject

	initImage        *maskeditor.InitImagePanel
	references       *referencepanel.Panel
	exporter         exporter
	yValuesBySetting map[string]string // the list last entered for each Y axis, by setting key

	cancelResolve     context.CancelFunc // nil unless a sweep is being resolved into a grid
	isWaitingForModel bool               // a sweep starts when the model has loaded
	latestSweep       *sweep.Sweep       // may not be in resultPane yet
	cellScheduler
}

// New builds the tab.
func New(deps Dependencies, generateTab GenerateTabCallbacks) *Tab {
	t := &Tab{
		deps:             deps,
		generateTab:      generateTab,
		cellCache:        map[sweep.Cell]*cell{},
		exporter:         exporter{config: deps.Config, cellDirectories: map[sweep.Cell]string{}},
		yValuesBySetting: map[string]string{},
	}
	t.buildForm()
	t.actionPanel = widgets.NewActionPanel("Compare", t.Start, t.stopAllJobs)
	t.resultPane = newResultPane(t)
	t.latestSweep = &t.resultPane.sweep
	t.view = widgets.NewTabPage(t.form.View, t.actionPanel.View, t.resultPane.view, t.resultPane.toolbarView)
	deps.ActiveModel.AddModelListener(t.LoadForm)
	return t
}

// Title returns the tab's title.
func (t *Tab) Title() string { return "Compare" }

// View returns the tab's content.
func (t *Tab) View() fyne.CanvasObject { return t.view }

// SetShown focuses the prompt when the tab is shown, and copies the Generate tab's prompt into an empty one.
func (t *Tab) SetShown(isShown bool) {
	promptField := t.form.Prompt
	if !isShown || !promptField.IsActive() {
		return
	}
	prompt := promptField.Text()
	if prompt == "" {
		prompt = t.generateTab.Prompt()
	}
	t.form.SetFieldValues(map[string]string{"prompt": prompt})
	widgets.FocusWithoutScrolling(t.deps.Window.Canvas(), promptField.Entry)
	promptField.Entry.TypedKey(&fyne.KeyEvent{Name: fyne.KeyPageDown}) // moves the cursor to the end
}

// Start shows the grid that the form specifies, and generates its unfinished cells.
func (t *Tab) Start() {
	if t.isWaitingForModel {
		return
	}
	t.isWaitingForModel = true
	t.actionPanel.ShowProgress(0, "Starting…")
	t.deps.ActiveModel.RunWhenLoaded(func(isLoaded bool) {
		t.isWaitingForModel = false
		if isLoaded {
			t.submitForm()
		}
		t.updateProgress()
	})
}

// Stop handles Escape: it closes the split view if that is open, and otherwise stops the sweep.
func (t *Tab) Stop() {
	if t.resultPane.splitView.Visible() {
		t.resultPane.closeSplitView()
	} else {
		t.stopAllJobs()
	}
}

func (t *Tab) stopAllJobs() {
	if t.isWaitingForModel {
		t.deps.ActiveModel.CancelLoading()
	}
	if t.cancelResolve != nil {
		t.cancelResolve()
	}
	t.stopGridCells()
}
