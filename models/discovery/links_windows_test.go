package discovery

import (
	"os/exec"
	"path/filepath"
	"testing"

	"eddy/models/discovery/discoverytest"
)

// Junctions need no privilege, so they are how users share one directory of models among apps.
func TestJunctionsAreFollowedLikeLinks(t *testing.T) {
	root := newSearchPath(t)
	externalDirectory := t.TempDir()
	discoverytest.WriteSafetensors(t, externalDirectory, "loras/far.safetensors", discoverytest.LoRAShapes)
	discoverytest.WriteSafetensors(t, root, "ink.safetensors", discoverytest.LoRAShapes)
	for name, target := range map[string]string{"linked": externalDirectory, "loop": root} {
		path := filepath.Join(root, name)
		output, err := exec.CommandContext(t.Context(), "cmd", "/c", "mklink", "/J", path, target).CombinedOutput()
		if err != nil || !pathExists(path) {
			t.Skipf("this drive has no junctions: %s", output)
		}
	}
	_, err := DefaultScanner.AddSearchPath(filepath.Join(root, "linked", "loras"))
	requireNoError(t, err)
	assertNames(t, LoRA, "far", "ink")
}
