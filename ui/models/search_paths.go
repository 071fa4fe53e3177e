package models

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/fsutil"
	"eddy/models"
	"eddy/ui/widgets"
)

// A searchPathPanel lists and edits the directories that are scanned for models.
type searchPathPanel struct {
	deps      Dependencies
	onChanged func()

	entry         *widgets.Entry
	rows          *fyne.Container
	removeButtons map[string]*widgets.Button // by directory
	view          fyne.CanvasObject
}

func newSearchPathPanel(deps Dependencies, onChanged func()) *searchPathPanel {
	p := &searchPathPanel{deps: deps, onChanged: onChanged, entry: widgets.NewEntry(1), rows: widgets.NewColumn(10)}
	p.entry.PlaceHolder = "Directory path"
	p.entry.OnSubmitted = p.addPath
	addButton := widgets.NewButton("Add", nil, widget.MediumImportance, func() { p.addPath(p.entry.Text) })
	entryRow := container.NewBorder(nil, nil, nil, addButton, p.entry)
	hint := widgets.NewHintLabel(
		"Type, choose or drop a directory, such as ComfyUI's or A1111's. Nothing in it is copied or changed.")
	browseLink := container.NewCenter(widgets.TrimPadding(widgets.NewLink("Choose…", p.showDirectoryDialog)))
	control := widgets.NewLabeledControl("Search paths", browseLink, hint, entryRow)
	p.view = widgets.NewColumn(widgets.ControlGap, control, p.rows)
	return p
}

func (p *searchPathPanel) showDirectoryDialog() { p.deps.Dialogs.ShowDirectoryDialog(p.addPath) }

func (p *searchPathPanel) addPath(directory string) {
	if strings.TrimSpace(directory) == "" {
		p.showDirectoryDialog()
		return
	}
	add := func() error {
		_, err := p.deps.Loader.Locator().AddSearchPath(directory)
		return err
	}
	p.enqueueChange(add, func() { p.entry.SetText("") })
}

func (p *searchPathPanel) removePath(directory string) {
	p.enqueueChange(func() error { return p.deps.Loader.Locator().RemoveSearchPath(directory) }, func() {})
}

// enqueueChange runs change in the background, since a directory may be on a slow drive.
func (p *searchPathPanel) enqueueChange(change func() error, onSuccess func()) {
	p.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		err := change()
		widgets.RunOnUIThread(func() {
			p.deps.Notifier.ShowError(err)
			if err == nil {
				onSuccess()
				p.onChanged()
			}
		})
	})
}

// showPaths lists scanErrors, searchPaths and the built-in directories, with the count of installed items in each.
func (p *searchPathPanel) showPaths(searchPaths []string, installed []models.InstalledItem, scanErrors []error) {
	p.rows.Objects = nil
	p.removeButtons = map[string]*widgets.Button{}
	if err := errors.Join(scanErrors...); err != nil {
		warning := widgets.NewHintLabel(widgets.FormatError(err))
		warning.Importance = widget.WarningImportance
		p.rows.Add(widgets.TrimPadding(warning))
	}
	for _, directory := range searchPaths {
		button := widgets.NewFlatButton("", theme.CancelIcon(), func() { p.removePath(directory) })
		p.removeButtons[directory] = button
		p.rows.Add(newPathRow(filepath.Base(directory), directory, installed, button))
	}
	addBuiltInRow := func(title, directory string) {
		button := widgets.NewFlatButton("", theme.FolderOpenIcon(), func() { p.openDirectory(directory) })
		p.rows.Add(newPathRow(title, directory, installed, button))
	}
	modelsDirectory := p.deps.Loader.Config.Get().ModelsDirectory
	addBuiltInRow("Eddy's models directory", fsutil.NewOSDirectory(modelsDirectory).Name)
	addBuiltInRow("Hugging Face cache", p.deps.Loader.Hub.ResolveCacheDirectory())
	p.view.Refresh()
}

func newPathRow(title, directory string, installed []models.InstalledItem, button *widgets.Button) fyne.CanvasObject {
	titleLabel := &widget.Label{Text: title, Truncation: fyne.TextTruncateEllipsis}
	pathLabel := widgets.NewSingleLineHint(fsutil.AbbreviateHome(directory))
	countLabel := widgets.NewSingleLineHint(models.FormatItemCounts(installed, directory))
	labels := widgets.NewColumn(2,
		widgets.TrimPadding(titleLabel), widgets.TrimPadding(pathLabel), widgets.TrimPadding(countLabel))
	return container.NewBorder(nil, nil, nil, container.NewCenter(button), labels)
}

// openDirectory shows directory in the file manager, and creates it if it does not exist.
func (p *searchPathPanel) openDirectory(directory string) {
	_ = fsutil.EnsureWritableDirectory(directory) // a read-only directory can still be shown
	p.deps.FileManager.OpenDirectory(directory)
}
