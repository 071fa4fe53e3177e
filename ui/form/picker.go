package form

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/widget"

	"eddy/engine"
	"eddy/engine/modelcache"
	"eddy/engine/request"
	"eddy/engine/textutil"
	"eddy/models/discovery"
	"eddy/ui/widgets"
)

// The minimum cell widths of a picker.
const (
	gridCellWidth = 190
	listCellWidth = 590 // one item per row
)

// A picker is a dialog with a searchable list of items.
type picker struct {
	title      string
	hint       string
	items      []string
	cellWidth  float32
	onSelected func(item string)
}

// ShowSubjects shows a picker of the model's supported subjects.
func ShowSubjects(window fyne.Window, info engine.ModelInfo, onSelected func(prompt string)) {
	showPicker(window, picker{
		title:      fmt.Sprintf("The %d subjects that this model supports", len(info.SupportedSubjects)),
		hint:       "Click one to generate it.",
		items:      slices.Sorted(slices.Values(info.SupportedSubjects)),
		cellWidth:  gridCellWidth,
		onSelected: onSelected,
	})
}

// AddInstalledItemField adds a text field for the names of LoRAs or of a VAE, with a link to the installed ones.
func (f *Form) AddInstalledItemField(setting request.Setting, kind discovery.Kind) *Field {
	var field *Field
	onSelected := func(name string) {
		if kind == discovery.LoRA {
			name = request.AddLoRA(field.Text(), name+":1")
		}
		field.SetText(name)
	}
	link := widgets.NewLink("Choose…", func() { f.ShowInstalledItemPicker(kind, onSelected) })
	field = f.AddTextField(setting, 1, container.NewCenter(widgets.TrimPadding(link)))
	field.controls = append(field.controls, hiddenWhenDisabled{CanvasObject: link})
	return field
}

// hiddenWhenDisabled implements fyne.Disableable for a link, which has no disabled appearance.
type hiddenWhenDisabled struct{ fyne.CanvasObject }

func (h hiddenWhenDisabled) Enable()        { h.Show() }
func (h hiddenWhenDisabled) Disable()       { h.Hide() }
func (h hiddenWhenDisabled) Disabled() bool { return !h.Visible() }

// ShowInstalledItemPicker shows a picker of the installed items of kind.
// It has one item per row, since the names are long and often differ only in their suffix.
func (f *Form) ShowInstalledItemPicker(kind discovery.Kind, onSelected func(name string)) {
	var names []string
	f.deps.Scheduler.SubmitLookupJob(func(context.Context, *modelcache.ModelCache) error {
		names = slices.Sorted(maps.Keys(f.deps.ActiveModel.Loader.Locator().ListPathsByName(kind)))
		return nil
	}, func(error) {
		showPicker(f.deps.Window, picker{
			title:      fmt.Sprintf("%ss on this computer: %d", kind.DisplayName(), len(names)),
			hint:       "The Models tab adds more: model search paths, and downloads.",
			items:      names,
			cellWidth:  listCellWidth,
			onSelected: onSelected,
		})
	})
}

func showPicker(window fyne.Window, p picker) {
	matches := p.items
	grid := widget.NewGridWrap(
		func() int { return len(matches) },
		func() fyne.CanvasObject {
			return widgets.WithMinWidth(p.cellWidth, &widget.Label{Truncation: fyne.TextTruncateEllipsis})
		},
		func(i widget.GridWrapItemID, cell fyne.CanvasObject) {
			label := cell.(*fyne.Container).Objects[1].(*widget.Label)
			label.SetText(textutil.TruncateText(matches[i], 300))
		})

	var modal *dialog.CustomDialog
	selectMatch := func(index int) {
		if index < len(matches) {
			modal.Hide()
			p.onSelected(matches[index])
		}
	}
	grid.OnSelected = selectMatch
	searchEntry := widgets.NewEntry(1)
	searchEntry.PlaceHolder = "Search"
	searchEntry.OnSubmitted = func(string) { selectMatch(0) }
	searchEntry.OnChanged = func(query string) {
		matches = filterItems(p.items, query)
		grid.ScrollToOffset(0)
		grid.Refresh()
	}

	content := container.NewBorder(searchEntry, widgets.NewHintLabel(p.hint), nil, nil, grid)
	modal = dialog.NewCustom(p.title, "Close", content, window)
	modal.Resize(fyne.NewSize(640, 520).Min(window.Canvas().Size()))
	modal.Show()
	window.Canvas().Focus(searchEntry)
}

// filterItems returns the items that contain query, ignoring case.
func filterItems(items []string, query string) []string {
	query = strings.ToLower(strings.TrimSpace(query))
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		return !strings.Contains(strings.ToLower(item), query)
	})
}
