package dataset

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"eddy/engine/appconfig"
)

func readDirectoryContents(directory string) fileContents {
	all := fileContents{}
	for _, name := range must(fs.Glob(os.DirFS(directory), "*")) {
		all[name] = readTextFile(directory, name)
	}
	return all
}

func setAllCaptions(t *testing.T, directory, caption string) error {
	images := scanDataset(t, directory).Images
	for index := range images {
		images[index].Caption = caption
	}
	return openUndoStack(directory).SaveCaptions(images)
}

func createUndoDataset(t *testing.T) string {
	return createDataset(t, fileContents{
		"a.txt": "an owl,\r\nna\xefve", "e.txt": "", "metadata.csv": "file_name;text\r\nb.png;a bat\r\nc.png;a crow",
	}, "a.png", "b.png", "c.png", "d.png", "e.png")
}

func TestUndoRestoresEachEditByteForByte(t *testing.T) {
	directory := createUndoDataset(t)
	var snapshots []fileContents
	for _, caption := range []string{"first", "second"} {
		snapshots = append(snapshots, readDirectoryContents(directory))
		panicOnError(setAllCaptions(t, directory, caption))
		if actual := scanDataset(t, directory).Images[3].Caption; actual != caption {
			t.Fatalf("caption = %q, expected %q", actual, caption)
		}
	}
	for _, expected := range slices.Backward(snapshots) {
		conflictPaths := must(openUndoStack(directory).Undo())
		if actual := readDirectoryContents(directory); !maps.Equal(actual, expected) || conflictPaths != nil {
			t.Errorf("files = %q with conflicts %q, expected %q", actual, conflictPaths, expected)
		}
	}
	if _, err := openUndoStack(directory).Undo(); err == nil {
		t.Error("Undo of an empty stack returned no error")
	}
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	directory := createUndoDataset(t)
	panicOnError(setAllCaptions(t, directory, "bulk"))
	for _, image := range scanDataset(t, directory).Images[:2] {
		panicOnError(image.SetCaption("later"))
	}
	expected := []string{filepath.Join(directory, "a.txt"), filepath.Join(directory, "metadata.csv")}
	if actual := must(openUndoStack(directory).Undo()); !slices.Equal(actual, expected) {
		t.Errorf("conflicts = %q, expected %q", actual, expected)
	}
	assertScanReport(t, directory,
		"a.png|later||1|", "b.png|later||1|", "c.png|a crow||1|", "d.png|||1|…", "e.png|||1|")
}

func TestRejectedBulkEditChangesNoFile(t *testing.T) {
	directory := createUndoDataset(t)
	expected := readDirectoryContents(directory)
	panicOnError(os.WriteFile(filepath.Join(os.Getenv("EDDY_HOME"), "caption-undo"), nil, 0o600))
	err := setAllCaptions(t, directory, "bulk")
	if actual := readDirectoryContents(directory); err == nil || !maps.Equal(actual, expected) {
		t.Errorf("without an undo record: error %v and files %q, expected an error and %q", err, actual, expected)
	}
}

func openUndoStack(directory string) UndoStack {
	return NewUndoStack(directory, appconfig.LoadConfig().ConfigDirectory)
}
