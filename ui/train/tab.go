// Package train implements the Train tab, which trains a LoRA or a model on a dataset of images.
// An EvaluateLoRAFunc makes another tab generate with the active model, with lora unless it is "", and with
// transformPrompt applied to that tab's prompt.
package train

import (
	"context"
	"os"
	"path/filepath"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/queue"
	"eddy/training"
	"eddy/ui/widgets"
)

// An EvaluateLoRAFunc applies lora in another tab, whose prompt it passes through transformPrompt.
type EvaluateLoRAFunc func(lora string, transformPrompt func(prompt string) string)

// A Tab is accessed only on the UI goroutine. Its jobs update it through widgets.RunOnUIThread.
type Tab struct {
	deps          Dependencies
	configPanel   *configPanel
	actionPanel   *widgets.ActionPanel
	newRunButton  *widgets.Button // visible while the main button resumes
	datasetPage   *datasetPage
	runPage       *runPage
	pages         []page
	pastRunSelect *widgets.Select
	view          fyne.CanvasObject

	trainingQueue   *queue.Queue // for estimates and runs
	pastRuns        []training.RunInfo
	session         *session    // nil unless a run is active
	stoppedRun      *stoppedRun // nil unless the last session was stopped
	cancelEstimate  context.CancelFunc
	isShown         bool
	isEstimateStale bool // the estimate was deferred
}

// A page is one of the views that the tab switches between.
type page struct {
	button          *widgets.Button
	content, footer fyne.CanvasObject
}

// Indices into Tab.pages.
const (
	datasetPageIndex = iota
	runPageIndex
)

// New builds the tab.
func New(deps Dependencies, generate, compare EvaluateLoRAFunc) *Tab {
	t := &Tab{deps: deps, trainingQueue: deps.Scheduler.NewQueue(), cancelEstimate: func() {}}
	t.datasetPage = newDatasetPage(deps, t.updateEstimate)
	onBrowse := func() { deps.Dialogs.ShowDirectoryDialog(t.SetDatasetDirectory) }
	t.configPanel = newConfigPanel(deps.Prefs, t.updateEstimate, t.datasetPage.openDirectory, onBrowse)
	t.configPanel.onTargetEdited = t.updateAction
	t.actionPanel = widgets.NewActionPanel("Start", t.Start, t.stopRun)
	t.runPage = newRunPage(deps, t.pauseSession, t.resumeDisplayedRun, generate, compare)
	t.newRunButton = widgets.NewFlatButton("Start a new run", nil, t.requestNewRun)
	t.newRunButton.Hide()
	t.pastRunSelect = widgets.NewSelect(nil)
	t.pastRunSelect.PlaceHolder = "Past runs"
	t.pastRunSelect.OnChanged = t.showSelectedPastRun
	t.pages = []page{
		datasetPageIndex: {
			button:  widgets.NewFlatButton("Dataset", theme.GridIcon(), func() { t.selectPage(datasetPageIndex) }),
			content: t.datasetPage.view,
			footer:  t.datasetPage.editor.view,
		},
		runPageIndex: {
			button:  widgets.NewFlatButton("Run", theme.HistoryIcon(), func() { t.selectPage(runPageIndex) }),
			content: t.runPage.view,
			footer:  t.runPage.actions.view,
		},
	}
	t.view = t.buildView()
	t.selectPage(datasetPageIndex)
	deps.ActiveModel.AddModelListener(t.updateEstimate)
	return t
}

func (t *Tab) buildView() fyne.CanvasObject {
	buttons := container.NewHBox()
	contents := container.NewStack()
	footers := container.NewStack()
	for _, p := range t.pages {
		buttons.Add(p.button)
		contents.Add(p.content)
		footers.Add(p.footer)
	}
	header := container.NewBorder(nil, nil, buttons, widgets.WithMinWidth(260, t.pastRunSelect))
	body := container.NewBorder(widgets.WithPadding(4, 0, header), nil, nil, nil, contents)
	actions := container.NewBorder(t.newRunButton, nil, nil, nil, t.actionPanel.View)
	return widgets.NewTabPage(t.configPanel.View, actions,
		widgets.WithPadding(8, widgets.Margin, body), widgets.WithPadding(12, widgets.Margin, footers))
}

// Title returns the tab's title.
func (t *Tab) Title() string { return "Train" }

// View returns the tab's content.
func (t *Tab) View() fyne.CanvasObject { return t.view }

// SetShown refreshes the tab when it is shown, and saves a pending caption when it is hidden. A run is unaffected.
func (t *Tab) SetShown(isShown bool) {
	t.isShown = isShown
	if !isShown {
		t.datasetPage.editor.saveCaption()
		return
	}
	datasetField := t.configPanel.datasetField
	if datasetField.Text() == "" {
		widgets.FocusWithoutScrolling(t.deps.Window.Canvas(), datasetField.Entry)
	} else if t.datasetPage.directory == "" { // restored from the preferences, and not scanned yet
		t.datasetPage.openDirectory(datasetField.Text())
	}
	t.reloadPastRuns()
	if t.isEstimateStale {
		t.updateEstimate()
	}
}

// SetDatasetDirectory opens path as the dataset. If path is a file, it opens the parent directory.
func (t *Tab) SetDatasetDirectory(path string) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		path = filepath.Dir(path)
	}
	t.configPanel.datasetField.SetText(path)
	t.datasetPage.openDirectory(path)
	t.selectPage(datasetPageIndex)
}

func (t *Tab) selectPage(index int) {
	for i, p := range t.pages {
		p.button.Importance = widget.LowImportance
		if i == index {
			p.button.Importance = widget.MediumImportance
		}
		widgets.SetVisible(p.content, i == index)
		widgets.SetVisible(p.footer, i == index)
	}
	t.view.Refresh()
}

func (t *Tab) reloadPastRuns() {
	t.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		runs := training.ListRuns(t.deps.Config.Get().RunsDirectory)
		widgets.RunOnUIThread(func() { t.setPastRuns(runs) })
	})
}

// setPastRuns lists runs in the selector, and shows the latest if the Run page is empty.
func (t *Tab) setPastRuns(runs []training.RunInfo) {
	t.pastRuns = runs
	var labels []string
	for _, info := range runs {
		labels = append(labels, info.Name()+" · "+info.ModTime.Format("2 Jan 15:04"))
	}
	t.pastRunSelect.SetOptions(labels)
	widgets.SetVisible(t.pastRunSelect, len(labels) > 0)
	if t.runPage.runInfo.Directory == "" && len(runs) > 0 {
		t.runPage.showRun(runs[0], t.session)
	}
}

func (t *Tab) showSelectedPastRun(string) {
	if index := t.pastRunSelect.SelectedIndex(); index >= 0 {
		t.pastRunSelect.ClearSelected()
		t.runPage.showRun(t.pastRuns[index], t.session)
		t.selectPage(runPageIndex)
	}
}
