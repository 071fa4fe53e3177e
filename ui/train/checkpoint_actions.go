package train

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/training"
	"eddy/training/dataset"
	"eddy/ui/widgets"
)

// checkpointActions is the footer of the Run page, whose buttons act on the selected checkpoint.
type checkpointActions struct {
	deps       Dependencies
	runInfo    training.RunInfo
	checkpoint training.Checkpoint

	titleLabel, hintLabel                     *widget.Label
	generateButton, compareButton, saveButton *widgets.Button
	view                                      *fyne.Container
}

func newCheckpointActions(deps Dependencies, generate, compare EvaluateLoRAFunc) *checkpointActions {
	a := &checkpointActions{
		deps:       deps,
		titleLabel: widgets.NewHeading("", theme.SizeNameText),
		hintLabel:  widgets.NewSingleLineHint(""),
	}
	a.generateButton = widgets.NewButton("Use in Generate", nil, widget.HighImportance, func() {
		a.evaluateCheckpoint(generate)
	})
	a.compareButton = widgets.NewFlatButton("Compare", theme.GridIcon(), func() { a.evaluateCheckpoint(compare) })
	a.saveButton = widgets.NewFlatButton("Save…", theme.DocumentSaveIcon(), a.showSaveDialog)
	buttons := container.NewCenter(container.NewHBox(a.saveButton, a.compareButton, a.generateButton))
	labels := widgets.NewColumn(2, widgets.TrimPadding(a.titleLabel), widgets.TrimPadding(a.hintLabel))
	a.view = widgets.WithMinHeight(38, container.NewBorder(nil, nil, nil, buttons, labels))
	a.showCheckpoint(training.RunInfo{}, training.Checkpoint{}, training.Checkpoint{})
	return a
}

// showCheckpoint binds the buttons to selected, or to latest if selected has no weights.
func (a *checkpointActions) showCheckpoint(info training.RunInfo, selected, latest training.Checkpoint) {
	a.runInfo = info
	a.checkpoint = selected
	a.hintLabel.Text = "Or click another column."
	if selected.Path == "" {
		a.checkpoint = latest
		a.hintLabel.Text = "The latest checkpoint: the selected column has no weights."
	}
	a.titleLabel.Text = fmt.Sprint("Step ", a.checkpoint.Step)
	hasWeights := a.checkpoint.Path != ""
	if !hasWeights {
		a.titleLabel.Text = "Checkpoints"
		a.hintLabel.Text = "Each one after step 0 can be used here."
	}
	widgets.SetVisible(a.generateButton, hasWeights)
	isLoRA := hasWeights && info.InitialConfig().Method == training.MethodLoRA
	widgets.SetVisible(a.compareButton, isLoRA)
	widgets.SetVisible(a.saveButton, isLoRA)
	a.view.Refresh()
}

// evaluateCheckpoint loads the checkpoint's model and calls evaluate. The prompt is that of the other tab, or the
// first sample prompt if that is blank, with the trigger words prepended.
func (a *checkpointActions) evaluateCheckpoint(evaluate EvaluateLoRAFunc) {
	info := a.runInfo
	config := info.InitialConfig()
	modelReference := a.checkpoint.Path
	lora := ""
	if config.Method == training.MethodLoRA {
		modelReference = config.Model
		lora = a.checkpoint.Path
	}
	samplePrompt := strings.TrimSpace(cmp.Or(config.ListSamplePrompts()...))
	a.deps.ActiveModel.RunWithModel(modelReference, func() {
		trigger := info.FormatTrigger(a.deps.ActiveModel.Model.Info().Family)
		evaluate(lora, func(prompt string) string {
			caption := cmp.Or(strings.TrimSpace(prompt), samplePrompt)
			return dataset.Image{Caption: caption}.PrependTrigger(trigger)
		})
	})
}

func (a *checkpointActions) showSaveDialog() {
	checkpoint := a.checkpoint
	nameEntry := widgets.NewEntry(1)
	nameEntry.PlaceHolder = a.runInfo.Name()
	hint := widgets.NewHintLabel("It is saved in your LoRA directory, and overwrites nothing.")
	content := widgets.NewLabeledControl("Name", nil, hint, nameEntry)
	showConfirmDialog(a.deps.Window, "Save the LoRA", "Save", content, []*widgets.Entry{nameEntry}, func() {
		a.installLoRA(checkpoint, cmp.Or(strings.TrimSpace(nameEntry.Text), nameEntry.PlaceHolder))
	})
}

func (a *checkpointActions) installLoRA(checkpoint training.Checkpoint, name string) {
	a.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		path, err := training.InstallLoRA(checkpoint, a.deps.Config.Get().LoRADirectory(), name)
		widgets.RunOnUIThread(func() {
			a.deps.Notifier.ShowError(err)
			if err == nil {
				a.deps.Notifier.ShowSavedPath(path, "")
			}
		})
	})
}
