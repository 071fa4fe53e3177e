package cli

import (
	"os"
	"path/filepath"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/models"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
)

func TestLocalEntryDoesNotHideInstalledItem(t *testing.T) {
	isolateTestAndHome(t)
	chromaShapes := discoverytest.Shapes{
		"double_blocks.0.img_attn.norm.key_norm.scale": {1},
		"distilled_guidance_layer.a":                   {1},
	}
	items := map[string]discoverytest.Shapes{
		"ink":   discoverytest.LoRAShapes,
		"vivid": discoverytest.VAEShapes,
		"grain": discoverytest.EmbeddingShapes,
		"other": chromaShapes,
	}
	for name, shapes := range items {
		path := discoverytest.WriteSafetensors(t, appconfig.LoadConfig().ModelsDirectory, name+".safetensors", shapes)
		discoverytest.WriteFile(t, name, "caption.txt", "a fox")
		assertContainsAll(t, mustRun(t, "info", name), path)

		devicetest.Must(0, os.RemoveAll(name))
		discoverytest.WriteFile(t, ".", name, "unrelated text")
		assertContainsAll(t, mustRun(t, "info", name), path)
	}
}

func TestExplicitPathAndLocalItemTakePrecedence(t *testing.T) {
	isolateTestAndHome(t)
	modelsDirectory := appconfig.LoadConfig().ModelsDirectory
	discoverytest.WriteSafetensors(t, modelsDirectory, "ink.safetensors", discoverytest.LoRAShapes)
	discoverytest.WriteFile(t, "ink", "caption.txt", "a fox")
	_, _, stderr := runCommand(t, "info", "./ink")
	assertContainsAll(t, stderr, "is not a model, LoRA or VAE")

	discoverytest.WriteFile(t, ".", "ink.safetensors", "")
	_, _, stderr = runCommand(t, "info", "ink.safetensors")
	assertContainsAll(t, stderr, "is empty")

	discoverytest.WriteSafetensors(t, "ink", "learned_embeds.safetensors", discoverytest.EmbeddingShapes)
	assertContainsAll(t, mustRun(t, "info", "ink"), discovery.Embedding.DisplayName())
}

func TestStoredModelReferenceIgnoresDirectoryWithItsName(t *testing.T) {
	isolateTestAndHome(t)
	expected := discoverytest.WriteSafetensors(t, appconfig.LoadConfig().ModelsDirectory, "base.safetensors",
		discoverytest.SD1Shapes)
	discoverytest.WriteFile(t, "base", "caption.txt", "a fox")
	loader := models.NewLoader(nil, appconfig.LoadConfig())
	if reference := loader.MakeAbsoluteReference("base"); reference != expected {
		t.Errorf("reference = %s, expected %s", reference, expected)
	}
	discoverytest.WriteSafetensors(t, ".", "local.safetensors", discoverytest.SD1Shapes)
	if reference := loader.MakeAbsoluteReference("local.safetensors"); !filepath.IsAbs(reference) {
		t.Errorf("reference = %s, expected an absolute path", reference)
	}
}
