package gallery

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/gallery"
	"eddy/ui/widgets"
)

const (
	minTileSide   = 124 // tiles grow to fill the width
	thumbnailSide = 256 // pixels
)

// A thumbnailGrid is a widget.GridWrap with multiple selection and the key bindings of a file manager.
type thumbnailGrid struct {
	widget.GridWrap
	selection
	onSelectionChanged func()
	keyBindings        map[string]func() // by key name or shortcut name

	canvas        fyne.Canvas
	tileSide      float32
	isFocused     bool
	shiftModifier fyne.KeyModifier // 0 unless Shift is pressed
}

func newThumbnailGrid(deps Dependencies, thumbnails *widgets.ThumbnailCache) *thumbnailGrid {
	g := &thumbnailGrid{cursorIndex: noIndex, anchorIndex: noIndex, canvas: deps.Window.Canvas(), tileSide: minTileSide}
	g.Length = func() int { return len(g.entries) }
	g.CreateItem = func() fyne.CanvasObject { return newTile(g) }
	g.UpdateItem = func(index widget.GridWrapItemID, item fyne.CanvasObject) {
		item.(*tile).showEntry(index, thumbnails, deps.Config.Get().CacheDirectory)
	}
	g.ExtendBaseWidget(g)
	return g
}

// Resize implements fyne.CanvasObject.
func (g *thumbnailGrid) Resize(size fyne.Size) {
	gap := theme.Padding()
	columnCount := max(1, int((size.Width+gap)/(minTileSide+gap)))
	tileSide := max(minTileSide, float32(int((size.Width+gap)/float32(columnCount)-gap)))
	if tileSide != g.tileSide {
		g.tileSide = tileSide
		g.Refresh() // measures the tile size again
	}
	g.GridWrap.Resize(size)
}

func (g *thumbnailGrid) notifySelectionChanged() {
	g.Refresh()
	g.onSelectionChanged()
}

// selectIndex handles a click on the entry at index, or a navigation key that moves to it.
func (g *thumbnailGrid) selectIndex(index int, modifiers fyne.KeyModifier) {
	switch {
	case modifiers&fyne.KeyModifierShift != 0:
		g.extendSelection(index)
	case modifiers&fyne.KeyModifierShortcutDefault != 0:
		g.toggleEntry(index)
	default:
		g.selectSingleEntry(index)
	}
	g.notifySelectionChanged()
}

// findNavigationTarget returns the index to which key moves the cursor. ok is false if key does not move it.
func (g *thumbnailGrid) findNavigationTarget(key fyne.KeyName) (index int, ok bool) {
	columnCount := g.ColumnCount()
	entryCount := len(g.entries)
	pageSize := columnCount * max(1, int(g.Size().Height/g.tileSide))
	offsetByKey := map[fyne.KeyName]int{
		fyne.KeyLeft: -1, fyne.KeyRight: 1,
		fyne.KeyUp: -columnCount, fyne.KeyDown: columnCount,
		fyne.KeyPageUp: -pageSize, fyne.KeyPageDown: pageSize,
		fyne.KeyHome: -entryCount, fyne.KeyEnd: entryCount,
	}
	offset, isNavigationKey := offsetByKey[key]
	if g.cursorIndex < 0 && key != fyne.KeyEnd {
		offset = 0
	}
	return max(0, min(g.cursorIndex+offset, entryCount-1)), isNavigationKey && entryCount > 0
}

// TypedKey implements fyne.Focusable.
func (g *thumbnailGrid) TypedKey(event *fyne.KeyEvent) {
	targetIndex, isNavigation := g.findNavigationTarget(event.Name)
	binding := g.keyBindings[string(event.Name)]
	switch {
	case isNavigation:
		g.selectIndex(targetIndex, g.shiftModifier)
		g.ScrollTo(targetIndex)
	case event.Name == fyne.KeySpace && len(g.entries) > 0:
		g.selectIndex(max(g.cursorIndex, 0), fyne.KeyModifierShortcutDefault)
	case binding != nil:
		binding()
	case g.canvas.OnTypedKey() != nil:
		g.canvas.OnTypedKey()(event)
	}
}

// TypedShortcut implements fyne.Shortcutable. With Ctrl, a navigation key moves the cursor without selecting.
func (g *thumbnailGrid) TypedShortcut(shortcut fyne.Shortcut) {
	var key fyne.KeyName
	if custom, ok := shortcut.(*desktop.CustomShortcut); ok && custom.Modifier == fyne.KeyModifierShortcutDefault {
		key = custom.KeyName
	}
	targetIndex, isNavigation := g.findNavigationTarget(key)
	binding := g.keyBindings[shortcut.ShortcutName()]
	switch {
	case isNavigation:
		g.cursorIndex = targetIndex
		g.ScrollTo(targetIndex)
	case key == fyne.KeySpace:
		g.TypedKey(&fyne.KeyEvent{Name: key})
	case binding != nil:
		binding()
	default:
		if handler, ok := g.canvas.(fyne.Shortcutable); ok {
			handler.TypedShortcut(shortcut)
		}
	}
}

func (g *thumbnailGrid) selectAll() {
	g.selectMatchingEntries(func(int, *gallery.Entry) bool { return true })
	g.notifySelectionChanged()
}

// KeyDown implements desktop.Keyable, since the event of TypedKey has no modifiers.
func (g *thumbnailGrid) KeyDown(event *fyne.KeyEvent) { g.shiftModifier |= getShiftModifier(event) }

// KeyUp implements desktop.Keyable.
func (g *thumbnailGrid) KeyUp(event *fyne.KeyEvent) { g.shiftModifier &^= getShiftModifier(event) }

func getShiftModifier(event *fyne.KeyEvent) fyne.KeyModifier {
	if event.Name == desktop.KeyShiftLeft || event.Name == desktop.KeyShiftRight {
		return fyne.KeyModifierShift
	}
	return 0
}

// FocusGained implements fyne.Focusable.
func (g *thumbnailGrid) FocusGained() {
	g.isFocused = true
	g.Refresh()
}

// FocusLost implements fyne.Focusable.
func (g *thumbnailGrid) FocusLost() {
	g.isFocused = false
	g.shiftModifier = 0
	g.Refresh()
}
