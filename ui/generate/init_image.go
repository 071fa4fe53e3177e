package generate

import (
	"fyne.io/fyne/v2"

	"eddy/engine/gallery"
	"eddy/ui/maskeditor"
)

// SetInitImage sets the file at path as the init image.
func (t *Tab) SetInitImage(path string) { t.initImagePanel.SetInitImage(path) }

// AcceptDrop adds the files at paths as reference images if position is on their panel, and reports whether it is.
func (t *Tab) AcceptDrop(position fyne.Position, paths []string) bool {
	return t.referencePanel.AcceptDrop(position, paths)
}

// handleDroppedFile accepts only an image, which becomes the init image.
func (t *Tab) handleDroppedFile(path string) bool {
	if !maskeditor.IsImageFile(path) {
		return false
	}
	t.deps.Navigator.SetInitImage(path)
	return true
}

// displayedImage returns nil if the preview pane shows no result.
func (t *Tab) displayedImage() *gallery.GeneratedImage {
	if t.previewPane.result == nil {
		return nil
	}
	return &t.previewPane.result.GeneratedImage
}
