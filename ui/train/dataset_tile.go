package train

import (
	"cmp"
	"image"
	"path/filepath"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/textutil"
	"eddy/ui/apptheme"
	"eddy/ui/widgets"
)

const tileSideLength = 116

func newThumbnailCache(deps Dependencies) *widgets.ThumbnailCache {
	return widgets.NewThumbnailCache(3*tileSideLength/2, deps.Scheduler.NewQueue)
}

// A datasetTile is a recycled grid cell. It shows an item's thumbnail, any problem over it, and the caption below.
type datasetTile struct {
	widget.BaseWidget
	thumbnail                  *widgets.Thumbnail
	captionLabel, problemLabel *widget.Label
	problemBadge               *fyne.Container
	onTapped                   func()
}

func newDatasetTile() *datasetTile {
	t := &datasetTile{
		thumbnail:    widgets.NewThumbnail(),
		captionLabel: widgets.NewSingleLineHint(""),
		problemLabel: widgets.NewSingleLineHint(""),
	}
	t.captionLabel.Importance = widget.MediumImportance
	t.problemLabel.Importance = widget.DangerImportance
	badgeContent := widgets.WithPadding(-4, -2, t.problemLabel)
	t.problemBadge = widgets.WithBackground(apptheme.ColorNameErrorBackground, 6, badgeContent)
	t.ExtendBaseWidget(t)
	return t
}

// CreateRenderer implements fyne.Widget.
func (t *datasetTile) CreateRenderer() fyne.WidgetRenderer {
	overlay := container.NewBorder(nil, widgets.WithPadding(3, 3, t.problemBadge), nil, nil)
	imageView := widgets.WithBackground(apptheme.ColorNamePanel, 8, container.NewStack(t.thumbnail.View, overlay))
	squareView := widgets.WithMinWidth(tileSideLength, widgets.WithMinHeight(tileSideLength, imageView))
	content := widgets.NewColumn(4, squareView, widgets.TrimPadding(t.captionLabel))
	return widget.NewSimpleRenderer(widgets.WithPadding(4, 4, content))
}

// Tapped implements fyne.Tappable. The grid's own callback reports neither a click on the selected item,
// nor whether a selection came from the keyboard.
func (t *datasetTile) Tapped(*fyne.PointEvent) { t.onTapped() }

func (t *datasetTile) showItem(item datasetItem, cache *widgets.ThumbnailCache, cacheDirectory string) {
	label := item.PrefixRepeats(cmp.Or(item.Caption, item.Class, filepath.Base(item.Path)))
	t.captionLabel.Text = textutil.TruncateText(label, 40)
	t.problemLabel.Text = textutil.TruncateText(item.describeProblem(), 40)
	t.problemBadge.Hidden = t.problemLabel.Text == ""
	if item.skipReason == "" {
		t.thumbnail.ShowImage(cache, item.Digest, func(maxSideLength int) (image.Image, error) {
			return item.LoadThumbnail(cacheDirectory, maxSideLength)
		})
	} else {
		t.thumbnail.ShowImage(cache, item.Digest, nil)
	}
	t.Refresh()
}
