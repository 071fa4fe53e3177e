package discovery

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"eddy/engine/appconfig"
	"eddy/models/discovery/discoverytest"
)

func TestFindPathAcceptsNameVariants(t *testing.T) {
	root := newSearchPath(t)
	ink := discoverytest.WriteSafetensors(t, root, "loras/styles/Ink é.v2.safetensors", discoverytest.LoRAShapes)
	for _, name := range []string{
		"Ink é.v2", " ink É.V2 ", "ink e\u0301.v2", "Ink é.v2.safetensors",
		"styles/ink é.v2", `loras\styles\ink é.v2`,
	} {
		assertFound(t, LoRA, name, ink)
	}
	for name, expected := range map[string]string{
		"../ink":  "outside",
		ink:       "outside",
		"":        "1 to",
		"nk é.v2": `did you mean "Ink é.v2"`,
		"zebra":   "eddy models add",
	} {
		_, err := DefaultScanner.FindPath(LoRA, name)
		assertErrorContains(t, err, expected)
	}
}

func TestFindPathReportsOtherItemsWithSameName(t *testing.T) {
	root := newSearchPath(t)
	discoverytest.WriteSafetensors(t, root, "a/ink.safetensors", discoverytest.LoRAShapes)
	discoverytest.WriteSafetensors(t, root, "b/ink.safetensors", discoverytest.LoRAShapes)
	discoverytest.WriteFile(t, root, "old.ckpt", "PK\x03\x04 and so on")
	_, err := DefaultScanner.FindPath(LoRA, "ink")
	assertErrorContains(t, err, `"a/ink"`, `"b/ink"`)
	_, err = DefaultScanner.FindPath(Model, "old")
	assertErrorContains(t, err, "pickle")
	_, err = DefaultScanner.FindPath(Model, "a/ink")
	if !errors.As(err, new(KindError)) || errors.Is(err, ErrNotFound) {
		t.Errorf("error = %v, expected a KindError", err)
	}
	assertFound(t, Model, "old", discoverytest.WriteSafetensors(t, root, "old.safetensors", discoverytest.SD1Shapes))
	assertFound(t, VAE, "ink", discoverytest.WriteSafetensors(t, root, "ink.safetensors", discoverytest.VAEShapes))
	assertNames(t, LoRA, "a/ink", "b/ink")
}

func TestScanOfAppRootSkipsNonModelDirectories(t *testing.T) {
	root := newSearchPath(t)
	for _, name := range []string{
		"models/Lora/one", "models/Lora/output/two", "venv/x", "custom_nodes/x", "output/x", ".git/x", "models/._one",
	} {
		discoverytest.WriteSafetensors(t, root, name+".safetensors", discoverytest.LoRAShapes)
	}
	discoverytest.WriteSafetensors(t, root, "models/Lora/three/adapter_model.safetensors", discoverytest.LoRAShapes)
	loraDirectory := appconfig.LoadConfig().LoRADirectory()
	discoverytest.WriteSafetensors(t, loraDirectory, "trained.safetensors", discoverytest.LoRAShapes)
	discoverytest.WriteSafetensors(t, root, "embeddings/easy.safetensors", discoverytest.EmbeddingShapes)
	discoverytest.WriteSafetensors(t, root, "models/embeddings/easy.safetensors", discoverytest.EmbeddingShapes)
	discoverytest.WriteFile(t, root, "models/pipe/"+modelIndexFileName, `{"_class_name": "DDPMPipeline"}`)
	discoverytest.WriteSafetensors(t, root, "models/pipe/vae/x.safetensors", discoverytest.VAEShapes)
	for _, name := range []string{"net.onnx", "net.eddy.json", "faces.onnx"} {
		discoverytest.WriteFile(t, root, name, "{}")
	}
	assertNames(t, LoRA, "one", "three", "trained", "two")
	assertNames(t, Embedding, "easy")
	assertNames(t, Model, "net", "pipe")
	assertNames(t, VAE)
}

func TestHubCacheIsSearched(t *testing.T) {
	discoverytest.SetTempHome(t)
	createSnapshot := func(repo string) string {
		commit := strings.Repeat("a", 40)
		discoverytest.WriteFile(t, DefaultScanner.getDirectories().HubCache, "models--o--"+repo+"/refs/main", commit)
		return filepath.Join(DefaultScanner.getDirectories().HubCache, "models--o--"+repo, "snapshots", commit)
	}
	discoverytest.WriteFile(t, createSnapshot("pipe"), modelIndexFileName, `{"_class_name": "StableDiffusionPipeline"}`)
	discoverytest.WriteSafetensors(t, createSnapshot("pipe"), "all.safetensors", discoverytest.SD1Shapes)
	discoverytest.WriteSafetensors(t, createSnapshot("words"), "easy.safetensors", discoverytest.EmbeddingShapes)
	discoverytest.WriteSafetensors(t, createSnapshot("llm"), "w.safetensors", shapes{"a": {1}, "b": {1}})
	inkPath := discoverytest.WriteSafetensors(t, createSnapshot("ink"), "v2.safetensors", discoverytest.LoRAShapes)
	assertFound(t, LoRA, "o/ink", inkPath)
	lcmPath := createSnapshot("lcm")
	discoverytest.WriteSafetensors(t, lcmPath, "pytorch_lora_weights.safetensors", discoverytest.LoRAShapes)
	for _, name := range []string{
		"o/lcm", "https://huggingface.co/o/lcm/blob/main/pytorch_lora_weights.safetensors", "pytorch_lora_weights",
	} {
		assertFound(t, LoRA, name, lcmPath)
	}
	assertNames(t, Model, "o/pipe", "o/pipe/all.safetensors")
	assertNames(t, Embedding, "easy")
	if entries, scanErrors := DefaultScanner.ListEntries(t.Context()); len(entries) != 5 || len(scanErrors) > 0 {
		t.Errorf("entries = %v, errors = %v; expected 5 entries and no error", entries, scanErrors)
	}
}

func TestHeaderIsCachedUntilFileChanges(t *testing.T) {
	root := newSearchPath(t)
	path := discoverytest.WriteSafetensors(t, root, "ink.safetensors", discoverytest.LoRAShapes)
	discoverytest.WriteSafetensors(t, root, "other.safetensors", discoverytest.LoRAShapes)
	assertFound(t, LoRA, "ink", path)
	if headerCount := len(DefaultScanner.loadHeaderCache().Files); headerCount != 1 {
		t.Errorf("read %d headers to find one name, expected 1", headerCount)
	}
	info, err := os.Stat(path)
	requireNoError(t, err)
	discoverytest.WriteFile(t, root, "ink.safetensors", strings.Repeat("x", int(info.Size())))
	requireNoError(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
	headerCaches.Clear() // simulates a restart
	assertFound(t, LoRA, "ink", path)
	assertFound(t, VAE, "ink", discoverytest.WriteSafetensors(t, root, "ink.safetensors", discoverytest.VAEShapes))
}

func TestUnmountedSearchPathIsReportedAndRetained(t *testing.T) {
	root := newSearchPath(t)
	path := discoverytest.WriteSafetensors(t, root, "ink.safetensors", discoverytest.LoRAShapes)
	requireNoError(t, os.Rename(root, root+"-away"))
	_, err := DefaultScanner.FindPath(LoRA, "ink")
	assertErrorContains(t, err, root, "drive")
	_, scanErrors := DefaultScanner.ListEntries(t.Context())
	assertErrorContains(t, errors.Join(scanErrors...), root)
	requireNoError(t, os.Rename(root+"-away", root))
	assertFound(t, LoRA, "ink", path)

	requireNoError(t, DefaultScanner.RemoveSearchPath(` "`+root+`/" `))
	assertNames(t, LoRA)
	assertErrorContains(t, DefaultScanner.RemoveSearchPath(root), "not a model search path")
	if !pathExists(path) {
		t.Error("RemoveSearchPath deleted the user's file")
	}
}

func TestUnreadableSearchPathsFileIsNotOverwritten(t *testing.T) {
	discoverytest.SetTempHome(t)
	for content, expected := range map[string]string{
		`{"version": 1, "folders": ["/a"`: "fix it",
		`{"version": 2, "folders": {}}`:   "newer",
	} {
		path := discoverytest.WriteFile(t, appconfig.LoadConfig().ConfigDirectory, searchPathsFileName, content)
		_, err := DefaultScanner.AddSearchPath(t.TempDir())
		assertErrorContains(t, err, expected, path)
		if actual, _ := os.ReadFile(path); string(actual) != content {
			t.Errorf("content = %s, expected %s", actual, content)
		}
	}
}

func TestConcurrentlyAddedSearchPathsAreAllRetained(t *testing.T) {
	root := newSearchPath(t)
	var group sync.WaitGroup
	for i := range 8 {
		directory := filepath.Dir(discoverytest.WriteFile(t, root, fmt.Sprint(i%4, "/x"), ""))
		group.Go(func() { _, _ = DefaultScanner.AddSearchPath(directory) })
	}
	group.Wait()
	if paths, err := DefaultScanner.ListSearchPaths(); err != nil || len(paths) != 5 {
		t.Errorf("search paths = %q, %v; expected 5", paths, err)
	}
}
