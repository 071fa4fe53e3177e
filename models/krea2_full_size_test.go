package models

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/memoryplan"
	"eddy/models/catalog"
	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/krea2"
	"eddy/models/trainable"
)

func writeFullSizeKrea2(t *testing.T, baseName string) string {
	return writeFullSizeModel(t, "krea2-shapes.json", baseName, "qwen3vl_4b_bf16", "qwen_image_vae")
}

// Loading fails unless each tensor is read, in its stored shape.
func TestFullSizeKrea2BindsEveryTensorAndSelectsItsVariant(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	const rawMu = 0.5 + 0.65*(4096-256)/(6400-256) // at 1024 px
	for _, testCase := range []struct {
		baseName                       string
		stepCount                      int
		guidanceScale, mu              float64
		isRejected, hasTrainingWarning bool
	}{
		{baseName: "krea2_raw_bf16", stepCount: 28, guidanceScale: 5.5, mu: rawMu},
		{baseName: "krea2_turbo_bf16", stepCount: 8, guidanceScale: 1, mu: 1.15, isRejected: true},
		{baseName: "drawingMix_v2", stepCount: 8, guidanceScale: 1, mu: 1.15, hasTrainingWarning: true},
	} {
		model := loadMMDiT(t, writeFullSizeKrea2(t, testCase.baseName), device.NewCPU())
		if !reflect.DeepEqual(model.TransformerConfig, krea2.DefaultTransformerConfig()) {
			t.Errorf("inferred config = %+v", model.TransformerConfig)
		}
		const publishedParameterCount = 12_820_073_036
		actualCount := model.Transformer.ParameterCount() + model.ContextEncoder.ParameterCount()
		if actualCount != publishedParameterCount {
			t.Errorf("parameter count = %d, expected %d", actualCount, publishedParameterCount)
		}
		defaults := model.Info().Defaults
		mu := math.Log(model.PlanSampling(defaults).Shift)
		if defaults.Steps != testCase.stepCount || defaults.GuidanceScale != testCase.guidanceScale ||
			math.Abs(mu-testCase.mu) > 1e-9 {
			t.Errorf("%+v: steps = %d, w = %v, mu = %v", testCase, defaults.Steps, defaults.GuidanceScale, mu)
		}
		trainableModel, err := trainable.New(model)
		hasWarning := trainableModel.Limitation.Predicate != ""
		if (err != nil) != testCase.isRejected || hasWarning != testCase.hasTrainingWarning {
			t.Errorf("%+v: limitation = %+v, error = %v", testCase, trainableModel.Limitation, err)
		}
	}
}

// Qwen3-4B has the shapes of the language model of Qwen3-VL-4B, and the VAE of FLUX.1 also has 16 channels.
func TestFullSizeKrea2AndZImageDoNotShareComponents(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	krea2Path := writeFullSizeKrea2(t, "krea2_turbo_bf16")
	zImagePath := writeFullSizeZImage(t, "z_image_turbo_bf16")
	moveBeside := func(path, otherPath string) string {
		destination := filepath.Join(filepath.Dir(otherPath), filepath.Base(path))
		must(0, os.Rename(path, destination))
		return destination
	}
	for path, sources := range map[string][]components.Source{
		moveBeside(krea2Path, zImagePath): {components.QwenVL4B, components.QwenImageVAE},
		moveBeside(zImagePath, krea2Path): {components.Qwen4B, components.FLUXVAE},
	} {
		if _, err := loadOnCPU(path); !errorContains(err, sources[0].Name) || !errorContains(err, sources[1].Name) {
			t.Errorf("%s: expected an offer of both components, error = %v", path, err)
		}
	}
}

func TestFullSizeKrea2PlansWithin7200MBOfVRAMByOffloading(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	gpu := *device.NewCPU()
	gpu.IsGPU = true
	gpu.Target = devicetest.CUDATarget
	gpu.MemoryBudget = 7.2e9
	gpu.OffloadingBudget = 10.6e9
	model := loadMMDiT(t, writeFullSizeKrea2(t, "krea2_turbo_bf16"), &gpu)
	req := applySettings(model.Info().Defaults, "size", "1024")
	planned := must(memoryplan.ApplyOverridesWithinBudget(model, req))
	peakBytes := planned.EstimateMemory(req.Size)
	precision := planned.Info().WeightPrecision
	t.Logf("%s bits, %.2f GB", precision, peakBytes/1e9)
	if peakBytes > gpu.MemoryBudget || precision != "8" {
		t.Errorf("expected weights of 8 bits in at most %.1f GB", gpu.MemoryBudget/1e9)
	}
}

func TestCatalogStatesTheMemoryOfKrea2(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	assertCatalogStatesMemory(t, catalog.Krea2Raw, writeFullSizeKrea2(t, "krea2_raw_bf16"))
}

func TestKrea2LoRAIsIdentifiedByItsLayers(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, testCase := range []struct {
		layer       string
		outFeatures int
		isKrea2     bool
	}{
		{layer: "diffusion_model.blocks.0.attn.wq", outFeatures: 6144, isKrea2: true},
		{layer: "lora_unet_blocks_0_attn_wq", outFeatures: 6144, isKrea2: true},
		{layer: "transformer.transformer_blocks.0.attn.to_k", outFeatures: 1536, isKrea2: true},
		{layer: "transformer.transformer_blocks.0.attn.to_k", outFeatures: 6144}, // FLUX.2 dev
	} {
		shapes := discoverytest.Shapes{
			testCase.layer + ".lora_A.weight": {2, 6144},
			testCase.layer + ".lora_B.weight": {testCase.outFeatures, 2},
		}
		path := discoverytest.WriteSafetensors(t, t.TempDir(), "style.safetensors", shapes)
		item := must(newTestLoader().Locator().ResolveItem(discovery.LoRA, path))
		if (item.Family == krea2.Family.Name) != testCase.isKrea2 {
			t.Errorf("%+v has the family %q", testCase, item.Family)
		}
	}
}
