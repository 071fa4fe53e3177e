package models

import (
	"os"
	"path/filepath"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/weights/pickle/pickletest"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/stablediffusion"
)

// writePyTorchFile writes tensors as the dictionary under key, or as the root if key is empty.
func writePyTorchFile(t *testing.T, path, key string, tensors tensorMap) {
	root, storages := pickletest.EncodeStateDict(tensors)
	if key != "" {
		root = pickletest.EncodeDict(map[string]string{key: root})
	}
	discoverytest.WriteFile(t, filepath.Dir(path), filepath.Base(path), pickletest.EncodeZIPFile(root, storages...))
}

func TestPyTorchCheckpointsLoRAsAndEmbeddingsMatchTheirSafetensors(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory := appconfig.LoadConfig().ModelsDirectory
	must(0, os.CopyFS(filepath.Join(directory, "tiny-sd1"), os.DirFS("testdata/tiny-sd1")))
	modelConfig := string(must(os.ReadFile("testdata/tiny-sd1-single.eddy.json")))
	discoverytest.WriteFile(t, directory, "old.eddy.json", modelConfig)
	for _, file := range []struct{ name, key, source string }{
		{"old.ckpt", "state_dict", "tiny-sd1-single"},
		{"kohya.pt", "", "tiny-sd1-overrides/kohya"},
		{"plush.pt", "string_to_param", "tiny-sd1-overrides/plush"},
	} {
		tensors := readTensorFile("testdata/" + file.source + ".safetensors")
		writePyTorchFile(t, filepath.Join(directory, file.name), file.key, tensors)
	}
	model := loadTestModel[*stablediffusion.Model](t, newTestLoader(), "old", device.NewCPU())
	for _, name := range []string{"latent.embedding", "latent.lora"} {
		actual := sampleSDLatents(t, model, sdSettingsByKey[name]...)
		assertNear(t, name, actual, devicetest.OpenVectors("tiny-sd1").ReadTensor(name))
	}
}

func TestDiffusersDirectoryLoadsPyTorchWeights(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory := t.TempDir()
	must(0, os.CopyFS(directory, os.DirFS("testdata/tiny-sd1")))
	for component, name := range map[string]string{
		"unet":         "diffusion_pytorch_model.bin",
		"text_encoder": "pytorch_model.bin",
	} {
		path := must(filepath.Glob(filepath.Join(directory, component, "*.safetensors")))[0]
		writePyTorchFile(t, filepath.Join(directory, component, name), "", readTensorFile(path))
		must(0, os.Remove(path))
	}
	model := loadTestModel[*stablediffusion.Model](t, newTestLoader(), directory, device.NewCPU())
	assertNear(t, "the latent", sampleSDLatents(t, model), devicetest.OpenVectors("tiny-sd1").ReadTensor("latent"))
	if _, err := model.Info().ComputeDigest(); err != nil {
		t.Errorf("digest: %v", err)
	}
}

func TestNameInBothFormatsResolvesToSafetensorsFile(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	tensors := readTensorFile("testdata/tiny-sd1-overrides/plush.safetensors")
	writePyTorchFile(t, filepath.Join(appconfig.LoadConfig().ModelsDirectory, "plush.pt"), "string_to_param", tensors)
	writeTensorFile(filepath.Join(appconfig.LoadConfig().ModelsDirectory, "plush.safetensors"), tensors)
	for _, path := range []string{
		must(newTestLoader().Locator().FindPath(discovery.Embedding, "plush")),
		newTestLoader().Locator().ListPathsByName(discovery.Embedding)["plush"],
	} {
		if filepath.Base(path) != "plush.safetensors" {
			t.Errorf("plush resolves to %q, expected plush.safetensors", path)
		}
	}
}
