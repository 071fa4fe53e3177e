package gallery

import (
	"context"
	"fmt"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/gallery"
	"eddy/engine/request"
	"eddy/ui/paramimport"
	"eddy/ui/widgets"
)

// actionButtons contains the buttons under the details panel.
type actionButtons struct {
	reuseParameters, reuseSeed, variations, compare, initImage *widgets.Button
	favorite, copy, export, delete                             *widgets.Button
	view                                                       fyne.CanvasObject
}

func (t *Tab) buildActionButtons() {
	buttons := actionButtons{
		reuseParameters: widgets.NewButton("Reuse all parameters", nil, widget.HighImportance, t.Start),
		reuseSeed:       t.newActionButton("Reuse seed", theme.MediaReplayIcon(), t.reuseSeed),
		variations:      t.newActionButton("Variations", theme.ViewRefreshIcon(), t.generateVariations),
		compare:         t.newActionButton("Compare w", theme.GridIcon(), t.startComparison),
		initImage:       t.newActionButton("To img2img", theme.MediaPhotoIcon(), t.useAsInitImage),
		favorite:        t.newActionButton("Favorite", starIcon, t.toggleFavorite),
		copy:            t.newActionButton("Copy", theme.ContentCopyIcon(), t.copyImage),
		export:          t.newActionButton("Export…", theme.UploadIcon(), t.showExportDialog),
		delete:          t.newActionButton("Delete", theme.DeleteIcon(), t.deleteSelectedImages),
	}
	secondaryButtons := container.NewGridWithColumns(2,
		buttons.reuseSeed, buttons.variations,
		buttons.compare, buttons.initImage,
		buttons.favorite, buttons.copy,
		buttons.export, buttons.delete,
	)
	column := widgets.NewColumn(8, widgets.WithMinHeight(42, buttons.reuseParameters), secondaryButtons)
	buttons.view = widgets.NewColumn(0, widget.NewSeparator(), widgets.WithPadding(10, widgets.Margin, column))
	t.buttons = buttons
}

func (t *Tab) newActionButton(label string, icon fyne.Resource, onTapped func()) *widgets.Button {
	button := widgets.NewFlatButton(label, icon, func() {
		t.focusGrid()
		onTapped()
	})
	button.Alignment = widget.ButtonAlignLeading
	return button
}

// updateState enables the buttons that apply to selected.
func (b actionButtons) updateState(selected []*gallery.Entry) {
	widgets.SetEnabled(len(selected) == 1 && selected[0].Model != "", b.reuseSeed, b.variations, b.compare)
	widgets.SetEnabled(len(selected) == 1, b.reuseParameters, b.initImage, b.copy)
	widgets.SetEnabled(len(selected) > 0, b.favorite, b.export, b.delete)
	if areAllFavorites(selected) {
		b.favorite.SetText("Unfavorite")
	} else {
		b.favorite.SetText("Favorite")
	}
}

func areAllFavorites(entries []*gallery.Entry) bool {
	isNotFavorite := func(entry *gallery.Entry) bool { return !entry.IsFavorite }
	return len(entries) > 0 && !slices.ContainsFunc(entries, isNotFavorite)
}

// readSelectedFile runs readFile in the background if exactly one image is selected, and then onSuccess on the UI
// goroutine.
func (t *Tab) readSelectedFile(readFile func(path string) error, onSuccess func()) {
	selected := t.grid.listSelectedEntries()
	if len(selected) != 1 {
		return
	}
	t.details.readQueue.EnqueueJob(func(context.Context) {
		err := readFile(selected[0].Path)
		widgets.RunOnUIThread(func() { t.handleResult(err, onSuccess) })
	})
}

func (t *Tab) handleResult(err error, onSuccess func()) {
	t.deps.Notifier.ShowError(err)
	if err == nil {
		onSuccess()
	}
}

func (t *Tab) readSelectedParameters(onRead func(gallery.GenerationParameters)) {
	var parameters *gallery.GenerationParameters
	readParameters := func(path string) error {
		imageMetadata, err := gallery.ReadMetadata(path)
		if err != nil {
			return err
		}
		parameters = imageMetadata.ReusableParameters()
		if parameters == nil {
			return fmt.Errorf("%s contains no generation parameters from Eddy", path)
		}
		return nil
	}
	t.readSelectedFile(readParameters, func() { onRead(*parameters) })
}

// importExternalParameters loads the parameters of the selected image, which another program generated.
func (t *Tab) importExternalParameters() {
	var file paramimport.ParameterFile
	readFile := func(path string) error {
		file = paramimport.ReadParameterFile(path)
		return file.Err
	}
	t.readSelectedFile(readFile, func() { t.deps.Importer.ImportFile(file) })
}

func (t *Tab) reuseSeed() {
	t.readSelectedParameters(func(parameters gallery.GenerationParameters) {
		t.deps.Importer.ReuseSeed(parameters.Request.Seed)
	})
}

func (t *Tab) generateVariations() {
	const variationCount = 4
	const defaultVariationStrength = 0.15
	t.readSelectedParameters(func(parameters gallery.GenerationParameters) {
		parameters.Request.VariationSeed = request.NewRandomSeed()
		if parameters.Request.VariationStrength == 0 {
			parameters.Request.VariationStrength = defaultVariationStrength
		}
		t.deps.Importer.ResolveParameters(parameters, func(values map[string]string) {
			t.deps.Navigator.EnqueueGeneration(values, variationCount)
		})
	})
}

func (t *Tab) startComparison() { t.readSelectedParameters(t.deps.Importer.CompareWithParameters) }

func (t *Tab) useAsInitImage() { t.deps.Navigator.SetInitImage(t.grid.listSelectedEntries()[0].Path) }

func (t *Tab) copyImage() {
	copyFile := func(path string) error {
		png, err := gallery.Exporter{Format: gallery.PNG}.EncodeImage(path)
		if err != nil {
			return err
		}
		if err := t.writeClipboard(png); err != nil {
			return fmt.Errorf("the clipboard rejected the image, so export it instead: %w", err)
		}
		return nil
	}
	t.readSelectedFile(copyFile, func() { t.statusLabel.SetText("Copied, without its metadata") })
}

func (t *Tab) showInFileManager() {
	if selected := t.grid.listSelectedEntries(); len(selected) > 0 {
		t.deps.FileManager.ShowFile(selected[0].Path)
	} else {
		t.deps.FileManager.OpenDirectory(t.deps.Config.Get().OutputDirectory)
	}
}
