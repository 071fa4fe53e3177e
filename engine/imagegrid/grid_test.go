package imagegrid

import (
	"bytes"
	"image"
	"image/color"
	"log"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/storage"
)

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "eddy")
	if err != nil {
		log.Fatal("cannot create a directory for the font index: ", err)
	}
	storage.Configure(appconfig.NewDefaultConfig(home))
	defer os.RemoveAll(home)
	m.Run()
}

// newCellImage returns an image whose bounds do not start at the origin. Each pixel has its x in red, its y in green
// and id in blue.
func newCellImage(id uint8, width, height int) image.Image {
	cell := image.NewNRGBA(image.Rect(5, 7, 5+width, 7+height))
	for y := range height {
		for x := range width {
			cell.SetNRGBA(5+x, 7+y, color.NRGBA{R: uint8(x), G: uint8(y), B: id, A: 255})
		}
	}
	return cell
}

func newSingleCell(sideLength int) [][]image.Image {
	return [][]image.Image{{newCellImage(1, sideLength, sideLength)}}
}

func renderGrid(t *testing.T, grid Grid) *image.RGBA {
	t.Helper()
	canvas, err := grid.RenderImage()
	if err != nil {
		t.Fatal(err)
	}
	return canvas
}

// findBounds returns the bounding box of the pixels that match.
func findBounds(canvas *image.RGBA, matches func(color.RGBA) bool) (bounds image.Rectangle) {
	for y := range canvas.Rect.Dy() {
		for x := range canvas.Rect.Dx() {
			if matches(canvas.RGBAAt(x, y)) {
				bounds = bounds.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return bounds
}

func findCellBounds(canvas *image.RGBA, id uint8) image.Rectangle {
	return findBounds(canvas, func(c color.RGBA) bool { return c.B == id })
}

func findTextBounds(canvas *image.RGBA) image.Rectangle {
	return findBounds(canvas, func(c color.RGBA) bool { return c.R == c.G && c.G == c.B && c.B > 20 && c.B < 200 })
}

func TestCellsKeepTheirPixelsAndOrder(t *testing.T) {
	canvas := renderGrid(t, Grid{
		Title:        "a fox",
		Caption:      "seed 1",
		ColumnLabels: []string{"w = 1", "w = 2", "w = 4"},
		RowLabels:    []string{"Euler", "Heun"},
		Cells: [][]image.Image{
			{newCellImage(1, 128, 128), newCellImage(2, 200, 64), newCellImage(3, 32, 32)},
			{nil, newCellImage(4, 100, 50)},
		},
	})
	var bounds []image.Rectangle
	for i, expected := range []struct{ width, height, scale int }{
		{128, 128, 1}, {200, 64, 1}, {128, 128, 4}, {200, 100, 2},
	} {
		id := uint8(i + 1)
		bounds = append(bounds, findCellBounds(canvas, id))
		if bounds[i].Size() != image.Pt(expected.width, expected.height) {
			t.Fatalf("bounds of cell %d = %v, expected %+v", id, bounds[i], expected)
		}
		for y := range expected.height {
			for x := range expected.width {
				expectedColor := color.RGBA{R: uint8(x / expected.scale), G: uint8(y / expected.scale), B: id, A: 255}
				if actual := canvas.RGBAAt(bounds[i].Min.X+x, bounds[i].Min.Y+y); actual != expectedColor {
					t.Fatalf("cell %d has %v at (%d, %d), expected %v", id, actual, x, y, expectedColor)
				}
			}
		}
	}
	isFirstRowOrdered := bounds[0].Max.X < bounds[1].Min.X && bounds[1].Max.X < bounds[2].Min.X
	isLastInSecondRow := bounds[3].Min.X == bounds[1].Min.X && bounds[3].Min.Y > bounds[0].Max.Y
	if !isFirstRowOrdered || !isLastInSecondRow {
		t.Errorf("cell bounds = %v, expected the order of Cells", bounds)
	}
	for _, column := range []int{0, 2} {
		if actual := canvas.RGBAAt(bounds[column].Min.X, bounds[3].Min.Y); actual.R != emptyCellColor.Y {
			t.Errorf("the empty cell of column %d is %v, expected %v", column, actual, emptyCellColor)
		}
	}
}

func TestLabelsAreAlignedWithTheirCells(t *testing.T) {
	cells := [][]image.Image{
		{newCellImage(1, 128, 128), newCellImage(2, 128, 128)},
		{newCellImage(3, 128, 128), newCellImage(4, 128, 128)},
	}
	canvas := renderGrid(t, Grid{ColumnLabels: []string{"", "w = 2"}, Cells: cells})
	cell := findCellBounds(canvas, 2)
	if label := findTextBounds(canvas); label.Empty() || !label.In(image.Rect(cell.Min.X, 0, cell.Max.X, cell.Min.Y)) {
		t.Errorf("the column label is at %v, expected it above %v", label, cell)
	}
	canvas = renderGrid(t, Grid{RowLabels: []string{"", "seed = 2"}, Cells: cells})
	cell = findCellBounds(canvas, 3)
	if label := findTextBounds(canvas); label.Empty() || !label.In(image.Rect(0, cell.Min.Y, cell.Min.X, cell.Max.Y)) {
		t.Errorf("the row label is at %v, expected it left of %v", label, cell)
	}
}

func TestEmptyLabelsOccupyNoSpace(t *testing.T) {
	canvas := renderGrid(t, Grid{
		Title: " ", Caption: "\n", ColumnLabels: []string{""}, RowLabels: []string{"\x00"}, Cells: newSingleCell(128),
	})
	if cell := findCellBounds(canvas, 1); cell != canvas.Rect.Inset(cell.Min.X) {
		t.Errorf("the cell is at %v in %v, expected equal margins", cell, canvas.Rect)
	}
}

func TestFontSizeScalesWithCellSize(t *testing.T) {
	measureCapHeight := func(sideLength int) int {
		return findTextBounds(renderGrid(t, Grid{ColumnLabels: []string{"H"}, Cells: newSingleCell(sideLength)})).Dy()
	}
	smallHeight := measureCapHeight(128)
	largeHeight := measureCapHeight(512)
	if smallHeight < 9 || largeHeight < 2*smallHeight {
		t.Errorf("cap height = %d px for 128 px cells and %d for 512, expected at least 9 and twice the first",
			smallHeight, largeHeight)
	}
}

func TestLongTextsStayWithinMarginsAndPixelEstimate(t *testing.T) {
	for _, pattern := range []string{"a red\nfox\x00\xff ", "W"} {
		text := strings.Repeat(pattern, 100_000/len(pattern))
		labels := []string{text}
		canvas := renderGrid(t, Grid{
			Title: text, Caption: text, ColumnLabels: labels, RowLabels: labels, Cells: newSingleCell(128),
		})
		if bounds := findTextBounds(canvas); !bounds.In(canvas.Rect.Inset(10)) {
			t.Errorf("%q: text covers %v of %v, expected margins of 10 px", pattern, bounds, canvas.Rect)
		}
		if estimate := estimateMaxPixelCount(1, 1, image.Pt(128, 128)); float64(len(canvas.Pix)/4) > estimate {
			t.Errorf("%q: bounds = %v, expected at most %.0f pixels", pattern, canvas.Rect, estimate)
		}
	}
}

func TestOnlyEmptyAndOversizedGridsAreRejected(t *testing.T) {
	for _, testCase := range []struct {
		rowCount, columnCount, sideLength int
		isValid                           bool
	}{
		{rowCount: 16, columnCount: 16, sideLength: 1024, isValid: true},
		{rowCount: 100, columnCount: 100, sideLength: 32, isValid: true},
		{rowCount: 1, columnCount: 1, sideLength: 8192, isValid: true},
		{rowCount: 20, columnCount: 20, sideLength: 1024, isValid: false},
		{rowCount: 200, columnCount: 200, sideLength: 32, isValid: false},
		{rowCount: math.MaxInt, columnCount: math.MaxInt, sideLength: 128, isValid: false},
	} {
		err := ValidateSize(testCase.rowCount, testCase.columnCount, image.Pt(testCase.sideLength, testCase.sideLength))
		if (err == nil) != testCase.isValid || err != nil && !strings.Contains(err.Error(), "fewer values") {
			t.Errorf("%+v: error = %v", testCase, err)
		}
	}
	for _, grid := range []Grid{{}, {RowLabels: make([]string, 200), ColumnLabels: make([]string, 200)}} {
		if _, err := grid.RenderImage(); err == nil {
			t.Errorf("a grid of %d rows was rendered, expected an error", len(grid.RowLabels))
		}
	}
}

func TestConcurrentRendersAreEqualAndLogNothing(t *testing.T) {
	var logOutput bytes.Buffer
	log.SetOutput(&logOutput)
	defer log.SetOutput(os.Stderr)
	grid := Grid{Title: "fox ثعلب 🦊 \U0010fffd", Cells: [][]image.Image{{nil}}}
	var renders sync.WaitGroup
	canvases := make([]*image.RGBA, 3)
	for i := range canvases {
		renders.Go(func() { canvases[i], _ = grid.RenderImage() })
	}
	renders.Wait()
	expected := renderGrid(t, grid)
	if slices.ContainsFunc(canvases, func(actual *image.RGBA) bool { return !bytes.Equal(actual.Pix, expected.Pix) }) {
		t.Error("a concurrent render differs from the sequential one")
	}
	if logOutput.Len() > 0 {
		t.Errorf("log output = %q, expected none", &logOutput)
	}
}
