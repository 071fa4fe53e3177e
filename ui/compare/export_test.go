package compare

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/engine/gallery"
)

// listImageGrids waits for pending writes, and returns the sorted labels of each image grid in the gallery.
func (f fixture) listImageGrids() (labels []string) {
	f.FlushDiskQueue()
	for _, path := range gallery.ListRecentImages(appconfig.LoadConfig().OutputDirectory, 100) {
		info := devicetest.Must(gallery.ReadMetadata(path))
		labels = append(labels, strings.TrimSpace(strings.Join(info.Comparison.Labels, " ")))
	}
	slices.Sort(labels)
	return labels
}

func (f fixture) assertImageGrids(t *testing.T, expected ...string) {
	t.Helper()
	if labels := f.listImageGrids(); !slices.Equal(labels, expected) {
		t.Fatalf("image grids = %q, expected %q", labels, expected)
	}
}

func (f fixture) compareGuidanceList(list string) {
	f.setField("guidance-list", list)
	f.runComparison()
}

func TestEditedComparisonKeepsOneImageGrid(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.compareGuidanceList("1, 2")
	f.submitXAxisValue("3")
	f.waitUntilIdle()
	f.compareGuidanceList("2, 4")
	f.form.SetFieldValues(map[string]string{"axis": "steps", "values": "4, 5"})
	f.runComparison()
	f.assertImageGrids(t, "w = 2 w = 4 4 steps 5 steps")
	f.compareGuidanceList("4")
	f.saveImageGrid()
	f.saveImageGrid()
	f.assertImageGrids(t, "w = 4 4 steps 5 steps")
}

func TestOtherComparisonsKeepSeparateImageGrids(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.form.SetFieldValues(map[string]string{"axis": "steps", "values": "4, 5"})
	f.compareGuidanceList("1")
	f.form.SetFieldValues(map[string]string{"axis": "sampler", "values": "euler, heun"})
	f.runComparison()
	f.setField("prompt", "an owl")
	f.runComparison()
	f.setField("prompt", "a fox")
	f.runComparison()
	f.saveImageGrid()
	f.assertImageGrids(t, "w = 1 4 steps 5 steps", "w = 1 Euler Heun", "w = 1 Euler Heun")
}

func TestRequestedImageGridNeverLosesCells(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.compareGuidanceList("1, 2")
	f.saveImageGrid()
	f.compareGuidanceList("1, 2, 3")
	f.assertImageGrids(t, "w = 1 w = 2 w = 3")
	f.compareGuidanceList("3, 4")
	f.assertImageGrids(t, "w = 1 w = 2 w = 3", "w = 3 w = 4")
}

func TestFavoriteImageGridIsKeptAndDeletedImageGridIsWrittenAgain(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.compareGuidanceList("1")
	f.FlushDiskQueue()
	devicetest.Must(0, os.Remove(gallery.ListRecentImages(appconfig.LoadConfig().OutputDirectory, 1)[0]))
	f.saveImageGrid()
	f.assertImageGrids(t, "w = 1")
	outputDirectory := appconfig.LoadConfig().OutputDirectory
	devicetest.Must(0, gallery.SetFavorite(gallery.ListRecentImages(outputDirectory, 1)[0], true))
	f.compareGuidanceList("1, 2")
	f.assertImageGrids(t, "w = 1", "w = 1 w = 2")
}

func TestCellsOfOneComparisonShareADirectory(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.compareGuidanceList("1")
	f.saveCells()
	// A prompt axis changes the title.
	f.form.SetFieldValues(map[string]string{"axis": "prompt", "values": "a fox | an owl"})
	f.runComparison()
	f.saveCells()
	f.FlushDiskQueue()
	paths := devicetest.Must(filepath.Glob(filepath.Join(appconfig.LoadConfig().OutputDirectory, "*cells", "*.png")))
	if len(paths) != 2 || filepath.Dir(paths[0]) != filepath.Dir(paths[1]) {
		t.Errorf("cell files = %q, expected two in one directory", paths)
	}
}
