package cli

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/imagestore"
)

const privateComment = "GPS 48.8584 2.2945"

// writePrivatePhoto writes a JPEG file with privateComment in a comment segment.
func writePrivatePhoto(path string) {
	photo := imaging.New(48, 32, color.NRGBA{R: 90, G: 140, B: 200, A: 255})
	var encoded bytes.Buffer
	devicetest.Must(0, imaging.Encode(&encoded, photo, imaging.JPEG))
	segment := append([]byte{0xff, 0xfe, 0, byte(len(privateComment) + 2)}, privateComment...)
	devicetest.Must(0, os.WriteFile(path, slices.Insert(encoded.Bytes(), 2, segment...), 0o600))
}

func writeMask(path string, background, stroke color.Color, region image.Rectangle) {
	mask := imaging.Paste(imaging.New(48, 32, background), imaging.New(region.Dx(), region.Dy(), stroke), region.Min)
	devicetest.Must(0, imaging.Save(mask, path))
}

// storeVersion1Copy stores a file as format version 1 does, and returns its name.
func storeVersion1Copy(path string) string {
	content := devicetest.Must(os.ReadFile(path))
	name := fmt.Sprintf("%.16x%s", sha256.Sum256(content), filepath.Ext(path))
	copyFile(path, filepath.Join(appconfig.LoadConfig().InitImageDirectory, name))
	return name
}

func listStoredFiles() []string {
	return devicetest.Must(filepath.Glob(filepath.Join(appconfig.LoadConfig().InitImageDirectory, "*")))
}

func assertImageStoreIsOwnerOnly(t *testing.T) {
	t.Helper()
	for _, path := range append(listStoredFiles(), appconfig.LoadConfig().InitImageDirectory) {
		const groupAndOthers fs.FileMode = 0o077
		if mode := devicetest.Must(os.Stat(path)).Mode(); mode&groupAndOthers != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v, expected access by the owner alone", path, mode)
		}
	}
}

func TestInitImageIsStoredOnlyWithASavedOutput(t *testing.T) {
	for _, command := range []string{"generate", "compare"} {
		isolateTest(t)
		writePrivatePhoto("private.jpg")
		status, _, _ := runCommand(t, command, "fox", "--image", "private.jpg", "--steps", "0")
		if status != exitUsageError {
			t.Fatalf("%s: status = %d, expected %d", command, status, exitUsageError)
		}
		if stored := listStoredFiles(); len(stored) != 0 {
			t.Fatalf("a rejected %s stored %v", command, stored)
		}
		mustRun(t, command, "fox", "--image", "private.jpg", "--steps", "2", "-o", "output.png")
		stored := listStoredFiles()
		if len(stored) != 1 || !hasSamePixels(stored[0], "private.jpg") {
			t.Fatalf("%s stored %v, expected one file with the pixels of the photo", command, stored)
		}
		if strings.Contains(readFile(stored[0]), privateComment) {
			t.Error("the stored file has the metadata of the photo")
		}
		assertImageStoreIsOwnerOnly(t)
	}
}

func TestVersion1CopiesBecomePrivateAndKeepTheirMaskMode(t *testing.T) {
	isolateTest(t)
	writePrivatePhoto("private.jpg")
	writeMask("mask.png", color.Transparent, color.Black, image.Rect(0, 0, 48, 20))
	imageName := storeVersion1Copy("private.jpg")
	maskName := storeVersion1Copy("mask.png")
	mustRun(t, "generate", "fox", "--steps", "2", "--image", imageName, "--mask", maskName, "-o", "old.png")
	assertImageStoreIsOwnerOnly(t)
	mustRun(t, "generate", "--like", "old.png", "--image", "private.jpg", "--mask", "mask.png", "-o", "new.png")
	mustRun(t, "generate", "--like", "old.png", "-o", "repeated.png")
	if !hasSamePixels("old.png", "repeated.png") {
		t.Error("--like did not repeat the image")
	}
	readFirstRow := func(path string) []byte { return readPixels(path)[:4*48] }
	if !bytes.Equal(readFirstRow("old.png"), readFirstRow("private.jpg")) {
		t.Error("the version 1 mask regenerated the strokes, expected the transparent region")
	}
	if bytes.Equal(readFirstRow("new.png"), readFirstRow("private.jpg")) {
		t.Error("the mask file did not regenerate the strokes")
	}
}

func TestFilesWithAnEquivalentVersion1CopyKeepItsName(t *testing.T) {
	isolateTest(t)
	writePrivatePhoto("private.jpg")
	writeMask("mask.png", color.Black, color.White, image.Rect(8, 8, 40, 24))
	imageName := storeVersion1Copy("private.jpg")
	maskName := storeVersion1Copy("mask.png")
	mustRun(t, "generate", "fox", "--steps", "2", "--image", "private.jpg", "--mask", "mask.png", "-o", "output.png")
	req := readParameters("output.png").Request
	if req.InitImage != imageName || req.Mask != maskName {
		t.Errorf("names = %s and %s, expected %s and %s", req.InitImage, req.Mask, imageName, maskName)
	}
}

func TestMaskModeResolvesAnAmbiguousMask(t *testing.T) {
	isolateTest(t)
	writePrivatePhoto("photo.jpg")
	writeMask("mask.png", color.White, color.Transparent, image.Rect(8, 8, 32, 24))
	args := []string{"generate", "fox", "--steps", "2", "--image", "photo.jpg", "--mask", "mask.png"}
	status, _, stderr := runCommand(t, args...)
	if status != exitUsageError || !strings.Contains(stderr, "--mask-mode transparent") {
		t.Errorf("status %d, %s; expected a rejection that names --mask-mode", status, stderr)
	}
	status, _, stderr = runCommand(t, append(args, "--mask-mode", "transparent")...)
	if status != exitSuccess || !strings.Contains(stderr, "covers 25%") {
		t.Errorf("status %d, %s; expected a masked fraction of 25%%", status, stderr)
	}
}

func TestMaskIsComparedWithTheInitImageOfLike(t *testing.T) {
	isolateTest(t)
	writePrivatePhoto("photo.jpg")
	mustRun(t, "generate", "fox", "--steps", "2", "--image", "photo.jpg", "-o", "first.png")
	overdrawn := imaging.Paste(readImage("photo.jpg"), imaging.New(24, 16, color.Black), image.Pt(8, 8))
	devicetest.Must(0, imaging.Save(overdrawn, "overdrawn.png"))
	status, _, stderr := runCommand(t, "generate", "--like", "first.png", "--mask", "overdrawn.png")
	if status != exitSuccess || !strings.Contains(stderr, "covers 25%") {
		t.Errorf("status %d, %s; expected a masked fraction of 25%%", status, stderr)
	}
}

func TestInitImagesCommandShowsAndClearsTheStore(t *testing.T) {
	isolateTest(t)
	writePrivatePhoto("photo.jpg")
	storeVersion1Copy("photo.jpg")
	unrelatedPath := filepath.Join(appconfig.LoadConfig().InitImageDirectory, "notes.txt")
	devicetest.Must(0, os.WriteFile(unrelatedPath, nil, 0o600))
	status, _, stderr := runCommand(t, "init-images", "clear")
	if status != exitUsageError || !strings.Contains(stderr, "--yes") {
		t.Errorf("status %d, %s; expected a request for --yes", status, stderr)
	}
	usage := mustRunJSON[imagestore.Usage](t, "init-images")
	if expected := devicetest.Must(os.Stat("photo.jpg")).Size(); usage.FileCount != 1 || usage.ByteCount != expected {
		t.Errorf("usage = %v, expected 1 file of %d bytes", usage, expected)
	}
	mustRun(t, "init-images", "clear", "--yes")
	if remaining := listStoredFiles(); !slices.Equal(remaining, []string{unrelatedPath}) {
		t.Errorf("remaining files = %v, expected %s alone", remaining, unrelatedPath)
	}
}

// The mask is truncated, so decoding it would give another error.
func TestMemoryIsCheckedBeforeTheMaskIsDecoded(t *testing.T) {
	isolateTest(t)
	devicetest.Must(0, imaging.Save(image.NewGray(image.Rect(0, 0, 4000, 4000)), "large.png"))
	writeMask("complete.png", color.Black, color.White, image.Rect(8, 8, 40, 24))
	content := devicetest.Must(os.ReadFile("complete.png"))
	devicetest.Must(0, os.WriteFile("mask.png", content[:len(content)/2], 0o600))
	for _, command := range []string{"generate", "compare"} {
		_, _, stderr := runCommand(t, command, "fox", "--model", resolveTestdata("tiny-sd1"), "--device", "cpu",
			"--memory", "0.1", "--image", "large.png", "--mask", "mask.png")
		if !strings.Contains(stderr, "4000x4000 init image with its mask needs") {
			t.Errorf("%s: stderr = %q, expected insufficient memory", command, stderr)
		}
	}
}
