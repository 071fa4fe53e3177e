//go:build linux && !nogui

package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/jezek/xgb/xproto"

	"eddy/engine/appconfig"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/request"
)

// Positions in a window of 900×600.
const (
	searchPosition   = "600 78"
	tileX, tileY     = 425, 205 // the center of the first tile
	tilePitch        = 130
	statusX, statusY = 360, 560
)

// writeRedImage saves an image whose noise makes it as slow to decode as a real one.
func writeRedImage(path, prompt string, side int) string {
	pixels := image.NewRGBA(image.Rect(0, 0, side, side))
	noise := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < len(pixels.Pix); i += 4 {
		red := 200 + noise.IntN(16)
		green := noise.IntN(16) + i/4/side*100/side
		blue := noise.IntN(16)
		copy(pixels.Pix[i:], []byte{byte(red), byte(green), byte(blue), 255})
	}
	req := request.DefaultRequest
	req.Prompt = prompt
	req.Steps = 2
	req.Size = request.Size{Width: side, Height: side}
	generated := gallery.GeneratedImage{Model: "starter", Request: req, Image: pixels}
	must(0, fsutil.WriteFileAtomic(path, generated.EncodePNG))
	return path
}

func (d *windowDriver) isTileRed(column, row int16) func() bool {
	return func() bool {
		bgr := d.captureSquare(tileX+tilePitch*column, tileY+tilePitch*row, 1)
		return int(bgr[2]) > int(bgr[0])+100
	}
}

// isTileSelected looks for the teal ring at the left of a tile in the first row.
func (d *windowDriver) isTileSelected(column int16) func() bool {
	return func() bool { return d.hasTeal(tileX+tilePitch*column-tilePitch/2, tileY, 8) }
}

// readClipboardPNG returns the PNG file on the clipboard as another program receives it, or nil.
func (d *windowDriver) readClipboardPNG() []byte {
	root := d.getRootWindow()
	property := d.internAtom("PASTED")
	selection := d.internAtom("CLIPBOARD")
	target := d.internAtom("image/png")
	cookie := xproto.ConvertSelectionChecked(d.connection, root, selection, target, property, xproto.TimeCurrentTime)
	must(0, cookie.Check())
	reply := must(xproto.GetProperty(d.connection, false, root, property, xproto.GetPropertyTypeAny, 0, 1<<20).Reply())
	return reply.Value
}

func TestWindowGalleryCopiesDeletesAndRestores(t *testing.T) {
	d := startIsolatedWindow(t)
	d.sendInputAndWait("key ctrl+6")
	var paths []string
	for i, side := range []int{128, 1024, 128} { // the second is too large for one X11 request
		name := gallery.FormatBaseName(time.Now().AddDate(0, 0, -1-i), "") + ".png"
		paths = append(paths, writeRedImage(filepath.Join(appconfig.LoadConfig().OutputDirectory, name), "a fox", side))
	}
	hasImageCount := func(n int) func() bool {
		return func() bool { return len(gallery.ListRecentImages(appconfig.LoadConfig().OutputDirectory, 10)) == n }
	}
	d.waitUntil("the third thumbnail", d.isTileRed(2, 0))
	d.click(fmt.Sprint(tileX+tilePitch, " ", tileY))
	d.sendInputAndWait("key ctrl+c")
	d.waitUntil("the copy", func() bool {
		copied, err := png.Decode(bytes.NewReader(d.readClipboardPNG()))
		return err == nil && copied.Bounds().Dx() == 1024
	})
	d.sendInputAndWait("key shift+Right key f key Delete")
	d.waitUntil("the deletion", hasImageCount(1))
	d.waitUntil("the third thumbnail to go", func() bool { return !d.isTileRed(2, 0)() })
	d.sendInputAndWait("key ctrl+z")
	d.waitUntil("its undoing", hasImageCount(3))
	for i, path := range paths {
		if isFavorite := must(gallery.ReadMetadata(path)).IsFavorite; isFavorite != (i > 0) {
			t.Errorf("image %d is a favorite: %v", i, isFavorite)
		}
	}

	d.waitUntil("the restored images to be selected", d.isTileSelected(1))
	d.click(fmt.Sprint(tileX, " ", tileY))
	d.waitUntil("the first to be selected", d.isTileSelected(0))
	d.click("230 459") // Variations
	d.waitUntil("four variations", hasImageCount(7))
	if req := readNewestRequest(); req.Prompt != "a fox" || req.Seed != 0 || req.VariationStrength == 0 {
		t.Errorf("the last variation is %v", req)
	}
	d.close()
}

// The times run from the input to the pixels on the screen, and are accurate to about 20 ms.
func TestWindowGalleryAtFullSize(t *testing.T) {
	if os.Getenv("EDDY_TEST_LONG") == "" {
		t.Skip("run make test-long")
	}
	const imageCount, promptCount = 20_000, 10
	outputDirectory := t.TempDir()
	originals := t.TempDir()
	for i := range imageCount { // hard links, since 20,000 such files would take 40 GB
		prompt := fmt.Sprint("animal ", i%promptCount, " asleep under a birch in fresh snow, soft morning light, ",
			"long shadows, fine fur, muted colors, shallow depth of field, film grain")
		original := filepath.Join(originals, fmt.Sprint(i%promptCount))
		if i < promptCount {
			writeRedImage(original, prompt+map[int]string{3: ", quiet"}[i], 1024)
		}
		name := gallery.FormatBaseName(time.Now().Add(-time.Duration(i)*time.Minute), prompt) + ".png"
		must(0, os.Link(original, filepath.Join(outputDirectory, name)))
	}
	cache := t.TempDir()
	for _, name := range []string{"without an index", "with one"} {
		t.Run(name, func(t *testing.T) {
			d := startIsolatedWindow(t)
			symlinks := map[string]string{
				appconfig.LoadConfig().OutputDirectory:                          outputDirectory,
				filepath.Join(appconfig.LoadConfig().CacheDirectory, "gallery"): cache,
			}
			for link, target := range symlinks {
				must(0, os.MkdirAll(filepath.Dir(link), 0o777))
				must(0, os.Symlink(target, link))
			}
			d.measureGallery(func() bool { return len(fsutil.ListByModTime(cache)) > 0 })
			d.close()
		})
	}
}

func (d *windowDriver) measureGallery(indexed func() bool) {
	var start time.Time
	measureLatency := func(description string, condition func() bool) {
		d.waitUntil(description, condition)
		d.t.Logf("%s: %d ms", description, time.Since(start).Milliseconds())
	}
	checkPeakMemory := func(when string) {
		match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(d.readProcessStatus())
		megabytes := must(strconv.Atoi(match[1])) * 1024 / 1e6
		d.t.Logf("peak RSS %s: %d MB", when, megabytes)
		if megabytes >= 500 {
			d.t.Error("the peak RSS must be under 500 MB")
		}
	}
	d.sendInputAndWait("sleep 2")
	checkPeakMemory("before the gallery")
	start = time.Now()
	d.sendInput("key --delay 0 ctrl+6")
	measureLatency("the newest image", d.isTileRed(0, 0))
	measureLatency("the first screenful", d.isTileRed(3, 2))
	measureLatency("the complete index", indexed)

	d.click(searchPosition)
	for _, key := range []string{"q", "BackSpace"} {
		d.sendInputAndWait("sleep 1")
		before := d.captureSquare(statusX, statusY, 39)
		start = time.Now()
		d.sendInput("key --delay 0 " + key)
		measureLatency("the search after "+key, func() bool {
			return !bytes.Equal(d.captureSquare(statusX, statusY, 39), before)
		})
	}

	const scrolling = 8 * time.Second
	clickCount := fmt.Sprint(scrolling.Milliseconds() / 10)
	wheel := d.newXdotoolCommand("mousemove", "600", "300", "click", "--repeat", clickCount, "--delay", "10", "5")
	must(0, wheel.Start())
	frames := 0
	last := time.Now()
	var longest time.Duration
	var before []byte
	for start = last; time.Since(start) < scrolling; time.Sleep(3 * time.Millisecond) {
		if now := d.captureSquare(tileX, tileY, tilePitch); !bytes.Equal(now, before) {
			frames++
			longest = max(longest, time.Since(last))
			last = time.Now()
			before = now
		}
	}
	must(0, wheel.Wait())
	frameRate := float64(frames) / scrolling.Seconds()
	d.t.Logf("scrolling: %.0f frames a second, and %d ms for the longest", frameRate, longest.Milliseconds())
	checkPeakMemory("at the end")
}
