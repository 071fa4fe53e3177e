package maskeditor

import (
	"image"
	"image/color"
	"path/filepath"
	"strings"
	"testing"

	"fyne.io/fyne/v2/test"
	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/fsutil"
	"eddy/engine/imageproc"
	"eddy/ui/uitest"
	"eddy/ui/widgets"
)

func TestAmbiguousMaskAsksForTheMode(t *testing.T) {
	f := newPanelFixture(t)
	path := filepath.Join(t.TempDir(), "mask.png")
	mask := imaging.Paste(imaging.New(32, 16, color.White), imaging.New(8, 8, color.Transparent), image.Pt(8, 4))
	if err := imaging.Save(mask, path); err != nil {
		t.Fatal(err)
	}
	f.importMaskFile(path)
	overlays := f.Window.Canvas().Overlays()
	f.WaitUntil("the dialog", func() bool { return overlays.Top() != nil })
	for _, button := range uitest.FindVisibleObjects[*widgets.Button](overlays.Top()) {
		if button.Text == maskModeLabels[imageproc.MaskTransparent] {
			test.Tap(button)
		}
	}
	f.WaitUntil("the mask", func() bool { return f.names.mask != "" })
	expected := strings.Repeat(".", 8) + strings.Repeat("#", 8) + strings.Repeat(".", 16)
	if actual := f.findChangedColumns(); actual != expected {
		t.Errorf("changed columns = %s, expected %s", actual, expected)
	}
	if fsutil.NewOSDirectory(appconfig.LoadConfig().InitImageDirectory).Exists() {
		t.Error("the image store was written although no output was saved")
	}
}
