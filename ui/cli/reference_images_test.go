package cli

import (
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine/device/devicetest"
	"eddy/engine/gallery"
	"eddy/engine/request"
	"eddy/engine/sweep"
)

// setUpEditing copies two reference images to the working directory, and returns the flags for a tiny editing model.
func setUpEditing(t *testing.T) []string {
	isolateTest(t)
	copyFile(resolveTestdata("reference-first.png"), "dark.png")
	copyFile(resolveTestdata("reference-second.png"), "light, a+b.png")
	return []string{"--model", resolveTestdata("tiny-flux2"), "--steps", "1", "--seed", "1"}
}

func TestReferenceImagesAreRecordedAndReproduced(t *testing.T) {
	flags := append(setUpEditing(t), "-w", "1")
	generate := func(args ...string) { mustRun(t, slices.Concat([]string{"generate"}, args, flags)...) }
	generate("a fox", "--reference-image", "dark.png", "--reference-image", "light, a+b.png", "-o", "edit.png")
	req := readParameters("edit.png").Request
	if len(req.ReferenceImages.ListNames()) != 2 || len(listStoredFiles()) != 2 {
		t.Fatalf("references = %q, stored files = %q", req.ReferenceImages, listStoredFiles())
	}
	if expected := (request.Size{Width: 64, Height: 64}); req.Size != expected {
		t.Errorf("size = %s, expected the first reference's %s", req.Size, expected)
	}

	devicetest.Must(0, os.Remove("dark.png"))
	generate("--like", "edit.png", "-o", "again.png")
	generate("--like", "edit.png", "--reference-image", "", "-o", "plain.png")
	if !hasSamePixels("edit.png", "again.png") || hasSamePixels("edit.png", "plain.png") {
		t.Error("expected --like to repeat the edit, and an empty --reference-image to remove the references")
	}
	if strings.Contains(readFile("plain.png"), request.ReferenceImageKey) {
		t.Error("the metadata of an image without references names the setting")
	}

	mustRun(t, "init-images", "clear", "--yes")
	_, _, stderr := runCommand(t, slices.Concat([]string{"generate", "--like", "edit.png"}, flags)...)
	assertContainsAll(t, stderr, "a reference image is not in the image store")
}

func TestInvalidReferenceImageFlagsAreRejected(t *testing.T) {
	flags := setUpEditing(t)
	reference := []string{"--reference-image", "dark.png"}
	for expected, args := range map[string][]string{
		"takes no reference images": reference,
		"missing.png":               append([]string{"--reference-image", "missing.png"}, flags...),
		"shorten it to 10 or fewer": slices.Concat(slices.Repeat(reference, 11), flags),
	} {
		status, _, stderr := runCommand(t, append([]string{"generate", "a fox"}, args...)...)
		if status == exitSuccess || len(listStoredFiles()) > 0 {
			t.Errorf("%q: status %d, stored files = %q", args, status, listStoredFiles())
		}
		assertContainsAll(t, stderr, expected)
	}
}

func TestCompareVariesReferenceImages(t *testing.T) {
	flags := setUpEditing(t)
	copyFile("light, a+b.png", "light.png")
	const axis = "reference-image=none | dark.png | light, a+b.png | light.png | dark.png + light.png"
	flags = append(flags, "a fox", "--columns", axis, "--size", "32", "--cells", "cells", "-o", "grid.png")
	mustRunCompare(t, flags...)

	expectedLabels := []string{"no reference image", "dark.png", "light, a+b.png", "dark.png + light.png"}
	labels := devicetest.Must(gallery.ReadMetadata("grid.png")).Comparison.Labels
	if !slices.Equal(labels[:len(expectedLabels)], expectedLabels) {
		t.Errorf("labels = %q, expected %q", labels, expectedLabels)
	}
	table := readCSV(filepath.Join("cells", sweep.TableFileName))
	column := slices.Index(table[0], request.ReferenceImageKey)
	var imageCounts []int
	distinctImages := map[string]bool{}
	for _, row := range table[1:] {
		imageCounts = append(imageCounts, len(request.ImageList(row[column]).ListNames()))
		distinctImages[string(readPixels(filepath.Join("cells", row[0])))] = true
	}
	if !slices.Equal(imageCounts, []int{0, 1, 1, 2}) || len(distinctImages) != len(imageCounts) {
		t.Errorf("reference counts = %v, with %d distinct images", imageCounts, len(distinctImages))
	}
}

func TestCompareNamesTheInvalidFileOfAReferenceImageAxis(t *testing.T) {
	flags := setUpEditing(t)
	devicetest.Must(0, imaging.Save(imaging.New(40, 40, color.Black), "c++.png"))
	args := slices.Concat([]string{"compare", "a fox", "--columns", "reference-image=none,dark.png+c++.png"}, flags)
	_, _, stderr := runCommand(t, args...)
	assertContainsAll(t, stderr, "for dark.png + c++.png, reference image 2 is 40x40")
}

func TestInfoShowsWhetherAModelTakesReferenceImages(t *testing.T) {
	isolateTest(t)
	for model, isExpected := range map[string]bool{"tiny-flux2": true, "tiny-flux1": false} {
		_, stdout, _ := runCommand(t, "info", resolveTestdata(model))
		if strings.Contains(stdout, "reference images") != isExpected {
			t.Errorf("%s: output = %q, expected a row for reference images: %t", model, stdout, isExpected)
		}
	}
}
