package filematch

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/metadata"
	"eddy/models"
	"eddy/models/discovery/discoverytest"
)

// installCheckpoint writes a distinct checkpoint for each paddingLength, and returns params that record it.
func installCheckpoint(t *testing.T, name string, paddingLength int) (string, metadata.ImportedParameters) {
	shapes := maps.Clone(discoverytest.SD1Shapes)
	shapes["padding"] = []int{paddingLength}
	path := discoverytest.WriteSafetensors(t, appconfig.LoadConfig().ModelsDirectory, name+".safetensors", shapes)
	params := metadata.ImportedParameters{Program: metadata.ProgramA1111, Model: name}
	params.Hashes.Model = fmt.Sprintf("%.5x", sha256.Sum256(devicetest.Must(os.ReadFile(path))))
	return path, params
}

// matchLargeModel treats every file as too large for the quick pass. It returns the names of the hashed files.
func matchLargeModel(matcher *FileMatcher, params metadata.ImportedParameters) (path string, hashedNames []string) {
	matcher.byteBudget = 0
	matcher.reportStatus = func(status string) {
		if name, isHashing := strings.CutPrefix(status, "Hashing "); isHashing {
			hashedNames = append(hashedNames, name)
		}
	}
	path, _ = matcher.MatchModel(params)
	return path, hashedNames
}

func TestLargeModelsAreHashedOnceAndOnlyByAnExhaustiveMatcher(t *testing.T) {
	discoverytest.SetTempHome(t)
	installCheckpoint(t, "small", 1)
	expectedPath, params := installCheckpoint(t, "large", 100) // larger by more than the header lengths vary
	params.Model = "former-name"

	quick := NewQuickMatcher(newTestLoader())
	path, hashedNames := matchLargeModel(quick, params)
	if path != "" || hashedNames != nil || !quick.IsIncomplete {
		t.Errorf("the quick matcher found %q and hashed %v, expected an incomplete search", path, hashedNames)
	}
	path, hashedNames = matchLargeModel(NewExhaustiveMatcher(t.Context(), newTestLoader(), nil), params)
	if path != expectedPath || !slices.Equal(hashedNames, []string{"small", "large"}) {
		t.Errorf("found %q after hashing %v, expected %q after both files", path, hashedNames, expectedPath)
	}
	path, _ = matchLargeModel(NewQuickMatcher(newTestLoader()), params)
	if path != expectedPath {
		t.Errorf("found %q with cached hashes, expected %q", path, expectedPath)
	}

	installCheckpoint(t, "tiny", 0)
	expectedPath = filepath.Join(appconfig.LoadConfig().ModelsDirectory, "renamed.safetensors")
	devicetest.Must(0, os.Rename(path, expectedPath))
	path, hashedNames = matchLargeModel(NewExhaustiveMatcher(t.Context(), newTestLoader(), nil), params)
	if path != expectedPath || !slices.Equal(hashedNames, []string{"renamed"}) {
		t.Errorf("found %q after hashing %v, expected to hash only %q", path, hashedNames, expectedPath)
	}
}

func TestDeferredModelHashReadsNoLargeFile(t *testing.T) {
	discoverytest.SetTempHome(t)
	expectedPath, params := installCheckpoint(t, "dream", 1)
	matcher := NewExhaustiveMatcher(t.Context(), newTestLoader(), nil)
	matcher.DefersModelHash = true
	path, hashedNames := matchLargeModel(matcher, params)
	if path != expectedPath || hashedNames != nil || !matcher.IsIncomplete {
		t.Errorf("found %q after hashing %v, expected %q unverified", path, hashedNames, expectedPath)
	}
}

func newTestLoader() models.Loader { return models.NewLoader(nil, appconfig.LoadConfig()) }
