package dataset

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image/color"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/appconfig/configtest"
)

func must[T any](value T, err error) T {
	panicOnError(err)
	return value
}

func panicOnError(err error) {
	if err != nil {
		panic(err)
	}
}

func encodeSolidImage(grayLevel uint8, format imaging.Format) string {
	var file bytes.Buffer
	panicOnError(imaging.Encode(&file, imaging.New(12, 8, color.Gray{Y: grayLevel}), format))
	return file.String()
}

type fileContents map[string]string

// createDataset writes texts, and a distinct image for each of imageNames.
func createDataset(t *testing.T, texts fileContents, imageNames ...string) string {
	configtest.SetHome(t, t.TempDir())
	directory := t.TempDir()
	writeFile := func(name, text string) {
		path := filepath.Join(directory, name)
		panicOnError(os.MkdirAll(filepath.Dir(path), 0o777))
		panicOnError(os.WriteFile(path, []byte(text), 0o666))
	}
	for name, text := range texts {
		writeFile(name, text)
	}
	for i, name := range imageNames {
		writeFile(name, encodeSolidImage(uint8(i), imaging.PNG))
	}
	return directory
}

func scanDataset(t *testing.T, directory string) Dataset {
	t.Helper()
	set, err := ScanDirectory(t.Context(), directory, getCacheDirectory(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func formatRelativePath(directory, path string) string {
	return filepath.ToSlash(must(filepath.Rel(directory, path)))
}

// formatScanReport returns one line for each image, and then one for each skipped entry.
func formatScanReport(t *testing.T, directory string) (lines []string) {
	t.Helper()
	set := scanDataset(t, directory)
	for _, image := range set.Images {
		path := formatRelativePath(directory, image.Path)
		line := fmt.Sprintf("%s|%s|%s|%d|%s", path, image.Caption, image.Class, image.Repeats, image.Warning)
		lines = append(lines, line)
	}
	for _, skipped := range set.Skipped {
		lines = append(lines, formatRelativePath(directory, skipped.Path)+": "+skipped.Reason)
	}
	return lines
}

// assertScanReport compares complete lines, or prefixes where the expected line ends in an ellipsis.
func assertScanReport(t *testing.T, directory string, expected ...string) {
	t.Helper()
	actual := formatScanReport(t, directory)
	if !slices.EqualFunc(actual, expected, func(actual, expected string) bool {
		prefix, isPrefix := strings.CutSuffix(expected, "…")
		return actual == expected || isPrefix && strings.HasPrefix(actual, prefix)
	}) {
		t.Errorf("actual\n%s\nexpected\n%s", strings.Join(actual, "\n"), strings.Join(expected, "\n"))
	}
}

func TestDirectoryNamesSetClassAndRepeats(t *testing.T) {
	directory := createDataset(t, fileContents{"10_sks cat/b.txt": "asleep"},
		"top.png", "10_sks cat/a.png", "10_sks cat/b.png", "10_sks cat/more/c.png",
		"2024_holiday/d.png", "007_bond/e.png", "train/ankle boot/f.png")
	assertScanReport(t, directory,
		"007_bond/e.png||007_bond|1|", "10_sks cat/a.png|sks cat|sks cat|10|", "10_sks cat/b.png|asleep|sks cat|10|",
		"10_sks cat/more/c.png|sks cat|more|10|", "2024_holiday/d.png||2024_holiday|1|",
		"top.png|||1|", "train/ankle boot/f.png||ankle boot|1|")
	assertScanReport(t, filepath.Join(directory, "10_sks cat"),
		"a.png|sks cat||10|", "b.png|asleep||10|", "more/c.png|sks cat|more|10|")
}

func TestSystemFilesAreIgnoredAndInvalidImagesAreReported(t *testing.T) {
	jpeg := encodeSolidImage(9, imaging.JPEG)
	directory := createDataset(t, fileContents{
		"A.JPG": jpeg, "jpeg.png": jpeg, "damaged.jpg": jpeg[:len(jpeg)-8], "empty.png": "", "raw.CR2": "raw",
		"._A.JPG": "fork", ".DS_Store": "x", "Thumbs.db": "x", "A.npz": "x", "run/run.json": "{}",
	}, "run/samples/1.png", ".thumbnails/a.png", "__MACOSX/a.png")
	assertScanReport(t, directory, "A.JPG|||1|", "jpeg.png|||1|it is a duplicate of A.JPG",
		"damaged.jpg: it is damaged or truncated…", "empty.png: it is empty…", "raw.CR2: its format is camera raw…")
}

func TestDatasetMarshalsToJSON(t *testing.T) {
	directory := createDataset(t, fileContents{"a.txt": "a cat"}, "a.png")
	actual := string(must(json.Marshal(scanDataset(t, ` "`+directory+`" `))))
	pathJSON := must(json.Marshal(filepath.Join(directory, "a.png")))
	expectedPrefix := fmt.Sprintf(`{"images":[{"path":%s,"caption":"a cat","width":12,"height":8,`, pathJSON)
	if !strings.HasPrefix(actual, expectedPrefix) || !strings.HasSuffix(actual, `"skipped":[]}`) {
		t.Error(actual)
	}
}

func TestScanWithoutImagesReportsDirectoryContent(t *testing.T) {
	directory := createDataset(t, fileContents{"a.jpg": "<html>", "a.txt": "", "b.txt": "", "set.zip": ""})
	for path, expected := range map[string]string{
		directory: "a.jpg was skipped (it is not an image", directory + "/": "2 × .txt", t.TempDir(): "it is empty",
		directory + "/set.zip": "unpacked",
		directory + "/none":    "there is no directory", "": "no directory is specified",
	} {
		set, err := ScanDirectory(t.Context(), path, getCacheDirectory(), nil)
		if err == nil || !strings.Contains(err.Error(), expected) || set.Images == nil || set.Skipped == nil {
			t.Errorf("%q returned %+v and %v, expected %q", path, set, err, expected)
		}
	}
}

func TestScanRejectsTooManyFiles(t *testing.T) {
	limitedScanner := newScanner(createDataset(t, nil, "a/1.png", "b/2.png"), getCacheDirectory())
	limitedScanner.remainingFileCount = 3
	err := limitedScanner.walkTree(t.Context())
	if err == nil || !strings.Contains(err.Error(), "more than 1,000,000 files") {
		t.Errorf("unexpected error: %v", err)
	}
}

// corruptFile zeroes the file at path, and preserves its size and modification time.
func corruptFile(path string) {
	info := must(os.Stat(path))
	panicOnError(os.WriteFile(path, make([]byte, info.Size()), 0o666))
	panicOnError(os.Chtimes(path, time.Time{}, info.ModTime()))
}

func TestRescanDecodesOnlyModifiedFiles(t *testing.T) {
	directory := createDataset(t, nil, "a.png", "b.png")
	first := scanDataset(t, directory)
	corruptFile(first.Images[0].Path)
	if second := scanDataset(t, directory); !reflect.DeepEqual(first, second) {
		t.Errorf("actual %+v, expected %+v", second, first)
	}
	panicOnError(os.Chtimes(first.Images[0].Path, time.Time{}, time.Now().Add(time.Hour)))
	assertScanReport(t, directory, "b.png|||1|", "a.png: it is not an image…")
}

func TestScanToleratesCorruptOrUnwritableCache(t *testing.T) {
	directory := createDataset(t, nil, "a.png")
	scanDataset(t, directory)
	cachePath := must(filepath.Glob(filepath.Join(getCacheDirectory(), "scans", "*")))[0]
	corruptFile(cachePath)
	assertScanReport(t, directory, "a.png|||1|")
	configtest.SetHome(t, cachePath)
	must(scanDataset(t, directory).Images[0].LoadThumbnail(getCacheDirectory(), 4))
}

func TestScanDoesNotWriteToDatasetDirectory(t *testing.T) {
	directory := createDataset(t, nil, "a.png")
	must(scanDataset(t, directory).Images[0].LoadThumbnail(getCacheDirectory(), 4))
	if names := must(fs.Glob(os.DirFS(directory), "*")); len(names) != 1 {
		t.Errorf("the directory contains %v", names)
	}
}

func TestScanReportsProgressAndIsCancelable(t *testing.T) {
	directory := createDataset(t, nil, "a.png", "b.png", "c.png")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelScan := func(int, int) { cancel() }
	if _, err := ScanDirectory(ctx, directory, getCacheDirectory(), cancelScan); !errors.Is(err, context.Canceled) {
		t.Errorf("unexpected error: %v", err)
	}
	var calls []int
	recordProgress := func(done, total int) { calls = append(calls, done, total) }
	must(ScanDirectory(t.Context(), directory, getCacheDirectory(), recordProgress))
	if !slices.Equal(calls, []int{1, 3, 2, 3, 3, 3}) {
		t.Errorf("progress calls = %v", calls)
	}
}

func getCacheDirectory() string { return appconfig.LoadConfig().CacheDirectory }
