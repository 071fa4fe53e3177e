package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/appconfig"
)

func TestSeedGivesTheSameImageAloneAndInASeries(t *testing.T) {
	isolateTest(t)
	writeFile("fox-1.png", "an existing file")
	const expectedPaths = "fox-1-2.png\nfox-2.png\nfox-3.png\n"
	actualPaths := mustRun(t, "generate", "a fox", "--seed", "5", "--count", "3", "-o", "fox.png")
	if actualPaths != expectedPaths {
		t.Fatalf("stdout = %q, expected %q", actualPaths, expectedPaths)
	}
	mustRun(t, "generate", "a fox", "--seed", "7", "-o", "fox-1.png") // an explicitly named file is overwritten
	if !hasSamePixels("fox-1.png", "fox-3.png") || hasSamePixels("fox-1.png", "fox-2.png") {
		t.Error("the image of seed 7 is not the third image from seed 5")
	}
}

func TestImagesAreSavedInTheGalleryOrTheOutputDirectory(t *testing.T) {
	isolateTest(t)
	for output, expectedDirectory := range map[string]string{
		"":              appconfig.LoadConfig().OutputDirectory,
		"new/directory": filepath.Join("new", "directory"),
		"v1.2/":         "v1.2",
	} {
		path := strings.TrimSpace(mustRun(t, "generate", "../a fox", "-o", output))
		if filepath.Dir(path) != expectedDirectory || len(readPixels(path)) != 48*32*4 {
			t.Errorf("-o %q saved %s, expected a 48x32 image in %s", output, path, expectedDirectory)
		}
	}
}
