package generate

import (
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/device/ortlibrary"
	"eddy/models/catalog"
	"eddy/ui/apptheme"
	"eddy/ui/form"
	"eddy/ui/widgets"
)

const (
	maxExampleCount = 6
	examplesPerRow  = 2
)

// newWelcomeScreen calls onPromptSelected when the user clicks an example prompt or a supported subject.
func newWelcomeScreen(deps Dependencies, onPromptSelected func(prompt string)) fyne.CanvasObject {
	info := deps.ActiveModel.Info()
	icon := canvas.NewImageFromResource(fyne.CurrentApp().Icon())
	icon.SetMinSize(fyne.NewSquareSize(56))
	heading := widgets.NewHeading("Generate an image", theme.SizeNameHeadingText)
	subtitle := &widget.Label{Text: "Type a prompt at the left, and press Generate.", Importance: widget.LowImportance}
	if info.Unconditional {
		heading.Text = "Ready to generate"
		subtitle.Text = "This model takes no prompt, only a seed. Press Generate."
	} else if len(info.ExamplePrompts) > 0 {
		subtitle.Text = "Type a prompt at the left, or try one of these."
	}
	column := widgets.NewColumn(12,
		container.NewCenter(icon),
		container.NewCenter(widgets.TrimPadding(heading)),
		container.NewCenter(widgets.TrimPadding(subtitle)),
	)

	examples := info.ExamplePrompts[:min(len(info.ExamplePrompts), maxExampleCount)]
	for rowPrompts := range slices.Chunk(examples, examplesPerRow) {
		column.Add(newExampleRow(rowPrompts, onPromptSelected))
	}
	subjectCount := len(info.SupportedSubjects)
	if subjectCount > 0 {
		hint := widgets.NewHintLabel(fmt.Sprintf("This small model supports %d subjects, one at a time.", subjectCount))
		hint.Wrapping = fyne.TextWrapOff
		link := widgets.NewLink("See them all", func() {
			form.ShowSubjects(deps.Window, deps.ActiveModel.Info(), onPromptSelected)
		})
		column.Add(container.NewCenter(container.NewHBox(widgets.TrimPadding(hint), widgets.TrimPadding(link))))
	}
	if entry, ok := catalog.SuggestModel(); ok && (info.Unconditional || subjectCount > 0) {
		column.Add(container.NewCenter(newModelSuggestion(deps, entry)))
	}
	go addCUDAHint(column)
	return column
}

func newExampleRow(prompts []string, onSelected func(prompt string)) fyne.CanvasObject {
	row := container.NewHBox()
	for _, prompt := range prompts {
		button := widgets.NewButton(" "+prompt+" ", nil, widget.MediumImportance, func() { onSelected(prompt) })
		row.Add(widgets.WithPadding(0, 2, button))
	}
	return widgets.WithPadding(-2, 0, container.NewCenter(row))
}

// addCUDAHint blocks while NVIDIA's driver is queried.
func addCUDAHint(column *fyne.Container) {
	text := ortlibrary.SuggestCUDAInstall()
	if text == "" {
		return
	}
	widgets.RunOnUIThread(func() {
		hint := widgets.NewHintLabel(text)
		hint.Alignment = fyne.TextAlignCenter
		column.Add(hint)
	})
}

// newModelSuggestion returns a panel that downloads or selects entry, a general-purpose text-to-image model.
func newModelSuggestion(deps Dependencies, entry catalog.Entry) fyne.CanvasObject {
	button := widgets.NewButton(" Get it ", nil, widget.MediumImportance, func() {
		if deps.ActiveModel.Loader.IsDownloaded(entry) {
			deps.Navigator.UseItem(entry.Kind, entry.Name)
		} else {
			deps.Navigator.ShowCatalog(entry.Name)
		}
	})
	detailsLabel := widgets.NewHintLabel(strings.Join(entry.FormatDetails()[:2], " · "))
	detailsLabel.Wrapping = fyne.TextWrapOff
	if deps.ActiveModel.Loader.IsDownloaded(entry) {
		button.Text = " Use it "
		detailsLabel.Text = "Downloaded · " + entry.License
	}
	catalogLink := widgets.TrimPadding(widgets.NewLink("Others", func() { deps.Navigator.ShowCatalog("") }))
	heading := widgets.NewHeading(entry.Title+" takes any prompt", theme.SizeNameText)
	detailsRow := container.NewHBox(widgets.TrimPadding(detailsLabel), widgets.WithPadding(0, 4, catalogLink))
	labels := widgets.NewColumn(3, widgets.TrimPadding(heading), detailsRow)
	content := widgets.WithPadding(10, 14, container.NewHBox(labels, container.NewCenter(button)))
	return widgets.WithBackground(apptheme.ColorNamePanel, 8, content)
}
