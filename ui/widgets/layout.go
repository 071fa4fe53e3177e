// Package widgets provides the controls and layouts that Eddy's tabs share.
package widgets

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
	"fyne.io/fyne/v2/theme"
)

// WithBackground returns content over a rectangle in a theme color.
func WithBackground(colorName fyne.ThemeColorName, cornerRadius float32, content fyne.CanvasObject) *fyne.Container {
	return container.NewStack(NewThemedRectangle(colorName, cornerRadius, fyne.Size{}), content)
}

// WithPadding returns content with padding on each side. A value may be negative.
func WithPadding(vertical, horizontal float32, content fyne.CanvasObject) *fyne.Container {
	return container.New(layout.NewCustomPaddedLayout(vertical, vertical, horizontal, horizontal), content)
}

// NewColumn stacks objects with a gap between them.
func NewColumn(gap float32, objects ...fyne.CanvasObject) *fyne.Container {
	return container.New(layout.NewCustomPaddedVBoxLayout(gap), objects...)
}

// WithMinWidth makes content at least this wide.
func WithMinWidth(width float32, content fyne.CanvasObject) *fyne.Container {
	return withMinSize(fyne.NewSize(width, 0), content)
}

// WithMinHeight makes content at least this tall, even while it is hidden.
func WithMinHeight(height float32, content fyne.CanvasObject) *fyne.Container {
	return withMinSize(fyne.NewSize(0, height), content)
}

func withMinSize(size fyne.Size, content fyne.CanvasObject) *fyne.Container {
	spacer := canvas.NewRectangle(nil)
	spacer.SetMinSize(size)
	return container.NewStack(spacer, content)
}

// CenterVertically centers content vertically, at the full width.
func CenterVertically(content fyne.CanvasObject) *fyne.Container {
	return NewColumn(0, layout.NewSpacer(), content, layout.NewSpacer())
}

// NewBorderLayout is like container.NewBorder, without padding between content and the edges. An edge may be nil.
func NewBorderLayout(top, bottom, left, content fyne.CanvasObject) *fyne.Container {
	getPadding := func(edge fyne.CanvasObject) float32 {
		if edge == nil {
			return 0
		}
		return -theme.Padding()
	}
	centerLayout := layout.NewCustomPaddedLayout(getPadding(top), getPadding(bottom), getPadding(left), 0)
	objectsInTabOrder := []fyne.CanvasObject{top, left, container.New(centerLayout, content), bottom}
	isNil := func(object fyne.CanvasObject) bool { return object == nil }
	objectsInTabOrder = slices.DeleteFunc(objectsInTabOrder, isNil)
	return container.New(layout.NewBorderLayout(top, bottom, left, nil), objectsInTabOrder...)
}

// NewFuncLayout returns a layout with a fixed minSize, which calls arrangeObjects to position and resize the objects.
func NewFuncLayout(minSize fyne.Size, arrangeObjects func(size fyne.Size, objects []fyne.CanvasObject)) fyne.Layout {
	return funcLayout{minSize: minSize, arrangeObjects: arrangeObjects}
}

type funcLayout struct {
	minSize        fyne.Size
	arrangeObjects func(fyne.Size, []fyne.CanvasObject)
}

func (f funcLayout) MinSize([]fyne.CanvasObject) fyne.Size { return f.minSize }

func (f funcLayout) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	f.arrangeObjects(size, objects)
}

// ContainsPosition reports whether object is visible and covers position, which is relative to its canvas.
func ContainsPosition(object fyne.CanvasObject, position fyne.Position) bool {
	offset := position.Subtract(fyne.CurrentApp().Driver().AbsolutePositionForObject(object))
	size := object.Size()
	return object.Visible() && 0 <= offset.X && offset.X < size.Width && 0 <= offset.Y && offset.Y < size.Height
}

// SetBounds moves and resizes object.
func SetBounds(object fyne.CanvasObject, x, y, width, height float32) {
	object.Move(fyne.NewPos(x, y))
	object.Resize(fyne.NewSize(width, height))
}
