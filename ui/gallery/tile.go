package gallery

import (
	"image"
	"image/color"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/ui/apptheme"
	"eddy/ui/widgets"
)

const starSVG = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">` +
	`<path d="M12 2.5l2.9 6.5 7.1.8-5.3 4.8 1.5 6.9-6.2-3.5-6.2 3.5 1.5-6.9L2 9.8 9.1 9z"/></svg>`

var starIcon = theme.NewThemedResource(fyne.NewStaticResource("star.svg", []byte(starSVG)))

// A tile is a recycled cell of the thumbnailGrid.
type tile struct {
	widget.BaseWidget
	grid                           *thumbnailGrid
	index                          int
	thumbnail                      *widgets.Thumbnail
	background                     *canvas.Rectangle
	favoriteBadge, comparisonBadge fyne.CanvasObject
}

func newTile(grid *thumbnailGrid) *tile {
	t := &tile{
		grid:            grid,
		thumbnail:       widgets.NewThumbnail(),
		background:      &canvas.Rectangle{CornerRadius: 11},
		favoriteBadge:   newBadge(theme.NewWarningThemedResource(starIcon)),
		comparisonBadge: newBadge(theme.GridIcon()),
	}
	t.ExtendBaseWidget(t)
	return t
}

func newBadge(icon fyne.Resource) fyne.CanvasObject {
	iconView := container.NewGridWrap(fyne.NewSquareSize(16), widget.NewIcon(icon))
	badge := widgets.WithBackground(theme.ColorNameBackground, 12, widgets.WithPadding(4, 4, iconView))
	badge.Hidden = true
	return badge
}

func (t *tile) CreateRenderer() fyne.WidgetRenderer {
	layout := widgets.NewFuncLayout(fyne.Size{}, t.arrangeObjects)
	content := container.New(layout, t.background, t.thumbnail.View, t.comparisonBadge, t.favoriteBadge)
	return widget.NewSimpleRenderer(content)
}

func (t *tile) arrangeObjects(size fyne.Size, _ []fyne.CanvasObject) {
	const (
		inset       = 5
		badgeSide   = 24
		badgeMargin = 10
	)
	t.background.Resize(size)
	widgets.SetBounds(t.thumbnail.View, inset, inset, size.Width-2*inset, size.Height-2*inset)
	// At the bottom, so that it does not cover the title of an image grid.
	widgets.SetBounds(t.comparisonBadge, badgeMargin, size.Height-badgeMargin-badgeSide, badgeSide, badgeSide)
	widgets.SetBounds(t.favoriteBadge, size.Width-badgeMargin-badgeSide, badgeMargin, badgeSide, badgeSide)
}

func (t *tile) MinSize() fyne.Size { return fyne.NewSquareSize(t.grid.tileSide) }

// showEntry does not refresh the entire tile, since that would upload the thumbnail to the GPU again.
func (t *tile) showEntry(index int, thumbnails *widgets.ThumbnailCache, cacheDirectory string) {
	entry := t.grid.entries[index]
	t.index = index
	t.thumbnail.ShowImage(thumbnails, entry.ComputeCacheKey(), func(maxSideLength int) (image.Image, error) {
		return entry.LoadThumbnail(cacheDirectory, maxSideLength)
	})
	widgets.SetVisible(t.favoriteBadge, entry.IsFavorite)
	widgets.SetVisible(t.comparisonBadge, entry.IsComparison)
	t.updateBackground(t.grid.selectedPaths[entry.Path])
}

func (t *tile) updateBackground(isSelected bool) {
	if isSelected {
		t.background.FillColor = theme.Color(theme.ColorNameSelection)
		t.setOutline(theme.Color(theme.ColorNamePrimary), 3)
	} else {
		t.background.FillColor = theme.Color(apptheme.ColorNamePanel)
		t.setOutline(color.Transparent, 0)
	}
	hasCursor := t.grid.isFocused && t.index == t.grid.cursorIndex
	isOnlySelected := isSelected && len(t.grid.selectedPaths) == 1
	if hasCursor && !isOnlySelected {
		t.setOutline(theme.Color(theme.ColorNameForeground), 2)
	}
	t.background.Refresh()
}

func (t *tile) setOutline(strokeColor color.Color, width float32) {
	t.background.StrokeColor = strokeColor
	t.background.StrokeWidth = width
}

// MouseDown implements desktop.Mouseable. A tap event has no modifiers, and is delayed to detect a double tap.
func (t *tile) MouseDown(event *desktop.MouseEvent) {
	t.grid.canvas.Focus(t.grid)
	if event.Button == desktop.MouseButtonPrimary && t.index < len(t.grid.entries) {
		t.grid.selectIndex(t.index, event.Modifier)
	}
}

func (t *tile) MouseUp(*desktop.MouseEvent)   {}
func (t *tile) DoubleTapped(*fyne.PointEvent) { t.grid.TypedKey(&fyne.KeyEvent{Name: fyne.KeyReturn}) }
