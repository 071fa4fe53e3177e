package models

import (
	"context"
	"image"
	"os"
	"path/filepath"
	"testing"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/imagestore"
	"eddy/engine/memoryplan"
	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/diffusers"
	"eddy/models/flowpipeline"
	"eddy/models/modelconfig"
)

// These tests compare with the vectors from reference/editing_vectors.py.

const (
	tinyKlein   = "tiny-flux2"
	tinyKontext = "tiny-flux1"

	firstReference  = "testdata/reference-first.png"
	secondReference = "testdata/reference-second.png"
)

// referencePaths are the reference images of the vectors, by model name.
var referencePaths = map[string][]string{
	tinyKlein:   {firstReference, secondReference},
	tinyKontext: {secondReference},
}

func importReferences(paths ...string) string { return string(must(request.ImportImageList(paths))) }

func addBlankImage(width, height int) string {
	return must(imagestore.AddImage(image.NewGray(image.Rect(0, 0, width, height))))
}

func loadEditingDirectory(t *testing.T, name string, dev *device.Device) *flowpipeline.Model {
	directory := devicetest.LoadMapFS("testdata/" + name)
	replaceInMapFile(directory, diffusers.IndexFileName, `"FluxPipeline"`, `"FluxKontextPipeline"`)
	return loadMMDiTFromFS(t, directory, dev)
}

// copyCheckpoint writes the tiny checkpoint of modelName as baseName, with extraConfig among the members of its
// eddy.json and metadata in its header.
func copyCheckpoint(t *testing.T, modelName, baseName, extraConfig string, metadata map[string]string) string {
	root := t.TempDir()
	must(0, os.CopyFS(filepath.Join(root, "configs"), os.DirFS("testdata/"+modelName)))
	config := `{"size": "48x32", "text_tokens": 48, "configs": "configs"` + extraConfig + "}"
	must(0, os.WriteFile(filepath.Join(root, baseName+"."+modelconfig.FileName), []byte(config), 0o600))
	path := filepath.Join(root, baseName+".safetensors")
	tensors := readTensorFile("testdata/" + modelName + "-single.safetensors")
	must(0, fsutil.WriteFileAtomic(path, weights.EncodeSafetensors(tensors, metadata)))
	return path
}

// withTinyKontextSize replaces the sizes of Kontext, which are too large for a test, as the reference script does.
func withTinyKontextSize(model *flowpipeline.Model) *flowpipeline.Model {
	if format := &model.ModelInfo.ReferenceFormat; format.TrainedSizes != nil {
		format.TrainedSizes = []request.Size{{Width: 80, Height: 64}}
	}
	return model
}

func sampleEdit(t *testing.T, model engine.Model, paths []string, settings ...string) tensor.Tensor {
	return sampleFlowLatents(t, model, append(settings, request.ReferenceImageKey, importReferences(paths...))...)
}

func TestReferenceImagesMatchDiffusers(t *testing.T) {
	vectors := devicetest.OpenVectors("editing")
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision != graph.Float32 {
			return // the next test covers float16
		}
		for name, baseName := range map[string]string{tinyKlein: "klein", tinyKontext: "flux1-kontext-dev"} {
			singleFile := loadMMDiT(t, copyCheckpoint(t, name, baseName, "", nil), dev)
			singleFile.MaxBatchSize = 1 // as a large model runs
			for format, model := range map[string]engine.Model{
				" from the directory":  withTinyKontextSize(loadEditingDirectory(t, name, dev)),
				" from the checkpoint": withTinyKontextSize(singleFile),
			} {
				paths := referencePaths[name]
				assertNear(t, name+format, sampleEdit(t, model, paths), vectors.ReadTensor(name+".latent"))
				withLoRA := sampleEdit(t, model, paths, "lora", formatLoRASetting(name, "diffusers", "0.8"))
				assertNear(t, name+format+" with a LoRA", withLoRA, vectors.ReadTensor(name+".latent.lora"))
			}
		}
	})
}

func TestReferenceImagesInFloat16AreNearDiffusers(t *testing.T) {
	vectors := devicetest.OpenVectors("editing")
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.IsGPU && dev.Target.Precision == graph.Float32 {
			return // this is the float32 variant of a device that has been tested
		}
		for name, paths := range referencePaths {
			model := withTinyKontextSize(loadEditingDirectory(t, name, devicetest.WithPrecision(graph.Float16, dev)))
			expected := vectors.ReadTensor(name + ".latent")
			relativeError := tensor.ComputeRelativeError(sampleEdit(t, model, paths), expected)
			t.Logf("%s: relative error = %.1e", name, relativeError)
			if relativeError > devicetest.MismatchThreshold {
				t.Errorf("%s differs from the reference", name)
			}
		}
	})
}

// The model cache is in use, so a cache key that omitted the references would fail too.
func TestEditingVectorsDetectWrongPromptAndReferences(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for name, paths := range referencePaths {
		cache := modelcache.ModelCache{Loader: func(context.Context, string, func(string)) (engine.Model, error) {
			return withTinyKontextSize(loadEditingDirectory(t, name, device.NewCPU())), nil
		}}
		model := must(cache.ActivateModel(t.Context(), name))
		expected := devicetest.OpenVectors("editing").ReadTensor(name + ".latent")
		assertFar(t, "a wrong prompt", sampleEdit(t, model, paths, "prompt", "a purple octopus on pink"), expected)
		assertFar(t, "a dropped reference", sampleEdit(t, model, paths[:len(paths)-1]), expected)
		swapped := []string{secondReference, firstReference}[2-len(paths):]
		assertFar(t, "swapped references", sampleEdit(t, model, swapped), expected)
		assertNear(t, "the edit", sampleEdit(t, model, paths), expected)
		textToImage := devicetest.OpenVectors(name).ReadTensor("latent")
		assertNear(t, "text-to-image after an edit", sampleFlowLatents(t, model), textToImage)
	}
}

// The graphs with and without references share their session slots, and each has its own stages. The features of
// random weights change too much to be reused, so the staged result is exact.
func TestFeatureCacheWorksWithAndWithoutReferenceImages(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadEditingDirectory(t, tinyKlein, device.NewCPU())
	for _, paths := range [][]string{nil, {firstReference}} {
		req := newFlowRequest(model, "steps", "9", request.ReferenceImageKey, importReferences(paths...))
		fastRequest := applySettings(req, "fast", "on")
		if !fastRequest.CanCacheFeatures() {
			t.Fatal("the request does not cache features")
		}
		assertNear(t, "the staged result", sampleLatents(t, model, fastRequest), sampleLatents(t, model, req))
	}
}

func TestReferenceImageSizesMatchDiffusers(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	vectors := devicetest.OpenVectors("editing")
	readSize := func(tensorName string, index int) request.Size {
		sides := vectors.ReadTensor(tensorName).SelectSample(index).Data
		return request.Size{Width: int(sides[0]), Height: int(sides[1])}
	}
	for name := range referencePaths {
		info := loadEditingDirectory(t, name, device.NewCPU()).Info()
		info.SizeMultiple = 16 // as with a full-size VAE
		for i := range vectors.ReadTensor("photo_sizes").Shape[0] {
			photoSize := readSize("photo_sizes", i)
			values := map[string]string{request.ReferenceImageKey: addBlankImage(photoSize.Width, photoSize.Height)}
			expected := readSize(name+".encoded_sizes", i)
			if actual := must(info.NewRequest(values)).Size; actual != expected {
				t.Errorf("%s: the default size for %s is %s, expected %s", name, photoSize, actual, expected)
			}
		}
	}
}

func TestEditingModelsAreIdentified(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	const notKontext, isKV = "a Kontext model needs", "is the KV variant"
	for _, testCase := range []struct {
		modelName, baseName, extraConfig, title, expectedError string
	}{
		{modelName: tinyKontext, baseName: "flux1-dev", expectedError: notKontext},
		{modelName: tinyKontext, baseName: "flux1-dev-Kontext_fp8"},
		{modelName: tinyKontext, baseName: "merge", title: "FLUX.1 Kontext"},
		{modelName: tinyKontext, baseName: "merge", extraConfig: `, "accepts_references": true`},
		{
			modelName:     tinyKontext,
			baseName:      "kontext",
			extraConfig:   `, "accepts_references": false`,
			expectedError: "takes no reference images",
		},
		{modelName: tinyKlein, baseName: "klein-fused-qkv"},
		{modelName: tinyKlein, baseName: "flux-2-klein-9b-kv-fp8", expectedError: isKV},
		{modelName: tinyKlein, baseName: "flux2Klein9BKV", expectedError: isKV},
		{modelName: "tiny-sd3", baseName: "kontext", expectedError: "takes no reference images"},
	} {
		metadata := map[string]string{"modelspec.title": testCase.title}
		path := copyCheckpoint(t, testCase.modelName, testCase.baseName, testCase.extraConfig, metadata)
		model := loadMMDiT(t, path, device.NewCPU())
		req := newFlowRequest(model, request.ReferenceImageKey, importReferences(firstReference))
		err := pipeline.ValidateRequest(model, req)
		if (err == nil) != (testCase.expectedError == "") || err != nil && !errorContains(err, testCase.expectedError) {
			t.Errorf("%+v: error = %v", testCase, err)
		}
	}
}

func TestKVDirectoryRejectsReferenceImages(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory := fsutil.Directory{FS: devicetest.LoadMapFS("testdata/" + tinyKlein)}
	model := must(newTestLoader().loadDirectory(directory, "FLUX.2-klein-9b-kv", device.NewCPU()))
	req := newFlowRequest(model, request.ReferenceImageKey, importReferences(firstReference))
	if err := pipeline.ValidateRequest(model, req); !errorContains(err, "is the KV variant") {
		t.Errorf("error = %v", err)
	}
}

func TestInvalidReferenceImagesAreRejected(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	valid := importReferences(firstReference)
	for _, testCase := range []struct{ modelName, images, expectedError string }{
		{modelName: tinyKontext, images: valid + "," + valid, expectedError: "takes at most 1"},
		{modelName: tinyKlein, images: valid + "," + addBlankImage(63, 64), expectedError: "image 2 is 63x64"},
		{modelName: tinyKlein, images: addBlankImage(513, 64), expectedError: "aspect ratios up to 8:1"},
		{modelName: tinyKlein, images: "0123456789abcdef0123456789abcdef-image.png", expectedError: "not in the image"},
	} {
		model := loadEditingDirectory(t, testCase.modelName, device.NewCPU())
		err := pipeline.ValidateRequest(model, newFlowRequest(model, request.ReferenceImageKey, testCase.images))
		if !errorContains(err, testCase.expectedError) {
			t.Errorf("error = %v, expected %q", err, testCase.expectedError)
		}
	}
}

func TestMemoryPlanCountsReferenceTokens(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	cache := modelcache.ModelCache{Loader: loadForModelCache}
	defer cache.Close()
	model := must(cache.ActivateModel(t.Context(), "testdata/"+tinyKlein))
	estimateMemory := func(settings ...string) float64 {
		req := newFlowRequest(model, settings...)
		return memoryplan.EstimatePeakMemory(must(pipeline.PrepareModel(model, req)), req)
	}
	name := addBlankImage(1024, 1024)
	oneReference := estimateMemory(request.ReferenceImageKey, name)
	images := string(request.NewImageList(name, name, name, name))
	fourReferences := estimateMemory(request.ReferenceImageKey, images)
	if none := estimateMemory(); oneReference <= none || fourReferences <= oneReference {
		t.Fatalf("estimates for 0, 1 and 4 references = %.0f, %.0f, %.0f", none, oneReference, fourReferences)
	}

	limited := loadMMDiT(t, "testdata/"+tinyKlein, device.NewCPU())
	limited.ModelInfo.MemoryBudget = (oneReference + fourReferences) / 2
	err := pipeline.ValidateRequest(limited, newFlowRequest(limited, request.ReferenceImageKey, images))
	if !errorContains(err, "using fewer of them helps") {
		t.Errorf("error = %v", err)
	}
}
