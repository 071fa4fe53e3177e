package compare

import (
	"image/color"
	"path/filepath"
	"slices"
	"testing"

	"fyne.io/fyne/v2"
	"github.com/disintegration/imaging"

	"eddy/engine/enginetest"
	"eddy/engine/request"
)

func TestDroppedFilesBecomeRowsOfTheReferenceImageAxis(t *testing.T) {
	f := newFixture(t, &enginetest.Model{MaxReferenceCount: 1})
	path := filepath.Join(t.TempDir(), "photo.png")
	if err := imaging.Save(imaging.New(16, 16, color.White), path); err != nil {
		t.Fatal(err)
	}
	f.setField(yAxisKey, request.ReferenceImageKey)
	topLeft := fyne.CurrentApp().Driver().AbsolutePositionForObject(f.form.View)
	if !f.AcceptDrop(topLeft.AddXY(5, 5), []string{path}) || f.references.Field.View.Visible() {
		t.Fatal("expected the axis to accept the drop, and the panel to be hidden")
	}
	f.Start()
	f.waitUntilIdle()
	expected := []string{"no reference image", "photo.png"}
	if labels := f.resultPane.grid.RowLabels; !slices.Equal(labels, expected) {
		t.Errorf("row labels = %q, expected %q", labels, expected)
	}
}
