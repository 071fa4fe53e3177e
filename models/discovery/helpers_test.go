package discovery

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/models/discovery/discoverytest"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSearchPath sets a temporary EDDY_HOME, and returns its only search path, which has a non-ASCII name and no items.
func newSearchPath(t *testing.T) string {
	discoverytest.SetTempHome(t)
	filePath := discoverytest.WriteFile(t, t.TempDir(), "Zoë 模型/notes.txt", "")
	directory, err := DefaultScanner.AddSearchPath(filepath.Dir(filePath))
	requireNoError(t, err)
	return directory
}

func assertFound(t *testing.T, kind Kind, name, expectedPath string) {
	t.Helper()
	if actualPath, err := DefaultScanner.FindPath(kind, name); err != nil || actualPath != expectedPath {
		t.Errorf("FindPath(%s, %q) = %q, %v; expected %q", kind, name, actualPath, err, expectedPath)
	}
}

// assertNames checks the names that ListPathsByName returns, and that FindPath resolves each to the same path.
func assertNames(t *testing.T, kind Kind, expected ...string) {
	t.Helper()
	pathsByName := DefaultScanner.ListPathsByName(kind)
	if actual := slices.Sorted(maps.Keys(pathsByName)); !slices.Equal(actual, expected) {
		t.Errorf("%s names = %q, expected %q", kind, actual, expected)
	}
	for name, path := range pathsByName {
		assertFound(t, kind, name, path)
	}
}

func assertErrorContains(t *testing.T, err error, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if err == nil || !strings.Contains(err.Error(), substring) {
			t.Errorf("error = %v, expected it to contain %q", err, substring)
		}
	}
}
