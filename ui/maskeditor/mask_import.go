package maskeditor

import (
	"errors"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/imageproc"
	"eddy/engine/imagestore"
	"eddy/ui/widgets"
)

var maskModeLabels = map[imageproc.MaskMode]string{
	imageproc.MaskWhite:       "The white or bright region",
	imageproc.MaskBlack:       "The black or dark region",
	imageproc.MaskForeground:  "All but the background color",
	imageproc.MaskOpaque:      "The opaque strokes",
	imageproc.MaskTransparent: "The transparent region",
	imageproc.MaskDifference:  "What differs from the init image",
}

func (p *InitImagePanel) importMaskFile(path string) { p.importMask(path, imageproc.MaskAuto) }

// importMask asks for the mode if the file is ambiguous.
func (p *InitImagePanel) importMask(path string, mode imageproc.MaskMode) {
	initImageName := p.names.image
	var ambiguity *imageproc.AmbiguousMaskError
	p.storeImageAsync(func() (string, error) {
		name, err := imagestore.ImportMask(path, mode, initImageName)
		if errors.As(err, &ambiguity) {
			return "", nil
		}
		return name, err
	}, func(name string) {
		if ambiguity != nil {
			p.askForMaskMode(path, ambiguity)
			return
		}
		p.setMask(name)
	})
}

func (p *InitImagePanel) askForMaskMode(path string, ambiguity *imageproc.AmbiguousMaskError) {
	explanation := widget.NewLabel("The mask is ambiguous: " + ambiguity.Cause + ".")
	explanation.Wrapping = fyne.TextWrapWord
	content := container.NewVBox(explanation)
	modeDialog := dialog.NewCustom("Which region should be regenerated?", "Cancel", content, p.deps.Window)
	for _, mode := range ambiguity.Candidates {
		content.Add(widgets.NewButton(maskModeLabels[mode], nil, widget.MediumImportance, func() {
			modeDialog.Hide()
			p.importMask(path, mode)
		}))
	}
	modeDialog.Resize(fyne.NewSize(460, 320))
	modeDialog.Show()
}
