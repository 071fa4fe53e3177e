package train

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/request"
	"eddy/engine/textutil"
	"eddy/training/dataset"
	"eddy/ui/form"
	"eddy/ui/widgets"
)

// The operations of a bulk edit.
const (
	operationPrepend = "before"
	operationAppend  = "after"
	operationReplace = "replace"
	operationSet     = "set"
)

var operationSetting = request.Setting{Key: "edit", Label: "Change", EnumOptions: []request.EnumOption{
	{Name: operationPrepend, Label: "Add before", Hint: "A comma joins the text to each caption."},
	{Name: operationAppend, Label: "Add after", Hint: "A comma joins the text to each caption."},
	{Name: operationReplace, Label: "Find and replace", Hint: "Case-sensitive."},
	{Name: operationSet, Label: "Set all", Hint: "Replaces the existing captions."},
}}

// A bulkEdit is a change to every caption of a dataset.
type bulkEdit struct {
	operation  string
	searchText string // for operationReplace
	text       string
}

func (e bulkEdit) applyToCaption(caption string) string {
	tags := strings.Trim(e.text, ", ")
	switch {
	case e.operation == operationReplace && e.searchText != "":
		return strings.TrimSpace(strings.ReplaceAll(caption, e.searchText, e.text))
	case e.operation == operationReplace || tags == "":
		return caption
	case e.operation == operationSet || caption == "":
		return tags
	case e.operation == operationPrepend:
		return tags + ", " + caption
	}
	return strings.TrimRight(caption, ", ") + ", " + tags
}

// listChangedImages returns the images whose captions e changes, with their new captions.
func (e bulkEdit) listChangedImages(images []dataset.Image) (changed []dataset.Image) {
	for _, entry := range images {
		if caption := e.applyToCaption(entry.Caption); caption != entry.Caption {
			entry.Caption = caption
			changed = append(changed, entry)
		}
	}
	return changed
}

// showBulkEditDialog asks for a bulkEdit, and previews its effect before it is confirmed.
func (p *datasetPage) showBulkEditDialog() {
	p.editor.saveCaption()
	var operationField, searchField, textField *form.Field
	summaryLabel := widget.NewLabel("")
	exampleLabel := widgets.NewSingleLineHint("")
	listChanges := func() []dataset.Image {
		edit := bulkEdit{operation: operationField.Text(), searchText: searchField.Text(), text: textField.Text()}
		return edit.listChangedImages(p.dataset.Images)
	}
	panel := form.NewPanel(func() {
		if operationField.Text() == operationReplace {
			searchField.SetDisabledReason("")
		} else {
			searchField.SetDisabledReason("Only for Find and replace.")
		}
		changed := listChanges()
		example := ""
		if len(changed) > 0 {
			example = changed[0].Caption
		}
		summary := fmt.Sprintf("%d of %d captions will change in their files.", len(changed), len(p.dataset.Images))
		summaryLabel.SetText(summary)
		exampleLabel.SetText(textutil.TruncateText(example, 200))
	})
	operationField = panel.AddSelectField(operationSetting)
	searchField = panel.AddTextField(request.Setting{Key: "find", Label: "Find"}, 1, nil)
	textField = panel.AddTextField(request.Setting{Key: "text", Label: "Text"}, 1, nil)
	operationField.SetText(operationPrepend)
	preview := container.NewVBox(widgets.TrimPadding(summaryLabel), widgets.TrimPadding(exampleLabel))
	content := widgets.NewColumn(8, operationField.View, searchField.View, textField.View, preview)
	entries := []*widgets.Entry{textField.Entry, searchField.Entry}
	showConfirmDialog(p.deps.Window, "Edit all captions", "Change", content, entries, func() {
		p.updateCaptions(listChanges(), p.deps.newUndoStack(p.directory).SaveCaptions)
	})
}
