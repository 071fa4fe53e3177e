package models

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/memoryplan"
	"eddy/models/catalog"
	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/flowpipeline"
	"eddy/models/trainable"
	"eddy/models/zimage"
)

func writeFullSizeZImage(t *testing.T, baseName string) string {
	return writeFullSizeModel(t, "zimage-shapes.json", baseName, "qwen_3_4b", "ae")
}

// Loading fails unless each tensor is read, in its stored shape.
func TestFullSizeZImageBindsEveryTensorAndSelectsItsVariant(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, testCase := range []struct {
		baseName                       string
		stepCount                      int
		shift                          float64
		isRejected, hasTrainingWarning bool
	}{
		{baseName: "z_image_bf16", stepCount: 28, shift: 6},
		{baseName: "z_image_turbo_bf16", stepCount: 8, shift: 3, isRejected: true},
		{baseName: "photoMix_v2", stepCount: 8, shift: 3, hasTrainingWarning: true},
	} {
		model := loadMMDiT(t, writeFullSizeZImage(t, testCase.baseName), device.NewCPU())
		if !reflect.DeepEqual(model.TransformerConfig, zimage.DefaultTransformerConfig()) {
			t.Errorf("inferred config = %+v", model.TransformerConfig)
		}
		const publishedParameterCount = 6_154_908_736
		actualCount := model.Transformer.ParameterCount() + model.ContextEncoder.ParameterCount()
		if actualCount != publishedParameterCount {
			t.Errorf("parameter count = %d, expected %d", actualCount, publishedParameterCount)
		}
		defaults := model.Info().Defaults
		shift := model.PlanSampling(defaults).Shift
		trainableModel, err := trainable.New(model)
		hasWarning := trainableModel.Limitation.Predicate != ""
		if defaults.Steps != testCase.stepCount || shift != testCase.shift ||
			(err != nil) != testCase.isRejected || hasWarning != testCase.hasTrainingWarning {
			t.Errorf("%+v: steps = %d, shift = %v, limitation = %+v, error = %v",
				testCase, defaults.Steps, shift, trainableModel.Limitation, err)
		}
	}
}

func TestFullSizeZImageOffersItsMissingComponents(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	path := writeFullSizeZImage(t, "z_image_turbo_bf16")
	for _, name := range []string{"text_encoders", "vae"} {
		must(0, os.RemoveAll(filepath.Join(path, "..", "..", name)))
	}
	_, err := loadOnCPU(path)
	if !errorContains(err, components.Qwen4B.Name) || !errorContains(err, components.FLUXVAE.Name) {
		t.Errorf("error = %v", err)
	}
}

func TestFullSizeZImagePlansWithin7GBOfVRAM(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	path := writeFullSizeZImage(t, "z_image_turbo_bf16")
	for offloadingBudget, expectedPrecision := range map[float64]string{0: "4", 12e9: "8"} {
		gpu := *device.NewCPU()
		gpu.IsGPU = true
		gpu.Target = devicetest.CUDATarget
		gpu.MemoryBudget = 7e9
		gpu.OffloadingBudget = offloadingBudget
		model := loadMMDiT(t, path, &gpu)
		req := applySettings(model.Info().Defaults, "size", "1024")
		planned := must(memoryplan.ApplyOverridesWithinBudget(model, req))
		precision := planned.Info().WeightPrecision
		peakBytes := planned.EstimateMemory(req.Size)
		t.Logf("with %.0f GB of RAM for offloading: %s bits, %.2f GB", offloadingBudget/1e9, precision, peakBytes/1e9)
		if peakBytes > gpu.MemoryBudget || precision != expectedPrecision {
			t.Errorf("expected weights of %s bits within the budget", expectedPrecision)
		}
	}
}

// The blocks have only RMS norms, whose inputs must serve as checkpoints.
func TestGradientCheckpointingReducesTheActivationsOfZImage(t *testing.T) {
	estimateBytes := func(differentiate func(y, dy graph.Value, wrt ...graph.Value) []graph.Value) float64 {
		g := must(graph.Build(func(g *graph.Graph) []graph.Value {
			predicted := flowpipeline.DefineTransformer(zimage.DefaultTransformerConfig())(g)[0]
			predicted, parameters := predicted.WithLoRA(16, func(string) bool { return true })
			var inputs []graph.Value
			for _, parameter := range parameters {
				inputs = append(inputs, parameter.Input)
			}
			return differentiate(predicted, predicted, inputs...)
		}))
		symbols := graph.SymbolValues{"batch": 1, "rows": 64, "columns": 64, "tokens": 64}
		return g.EstimateMemory(devicetest.CUDATarget, symbols)
	}
	retainedBytes := estimateBytes(graph.ComputeGradients)
	checkpointedBytes := estimateBytes(graph.ComputeCheckpointedGradients)
	t.Logf("activations: %.1f GB, and %.1f GB with checkpointing", retainedBytes/1e9, checkpointedBytes/1e9)
	if checkpointedBytes > retainedBytes/3 {
		t.Error("expected checkpointing to retain at most a third")
	}
}

func TestCatalogStatesTheMemoryOfZImage(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	assertCatalogStatesMemory(t, catalog.ZImageBase, writeFullSizeZImage(t, "z_image_bf16"))
}

func TestZImageLoRAIsIdentifiedByItsWidth(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, layer := range []string{"diffusion_model.layers.0.attention.to_q", "lora_unet_layers_0_attention_qkv"} {
		for width, isZImage := range map[int]bool{3840: true, 2304: false} { // Lumina 2 has the same names
			shapes := discoverytest.Shapes{layer + ".lora_A.weight": {2, width}, layer + ".lora_B.weight": {width, 2}}
			path := discoverytest.WriteSafetensors(t, t.TempDir(), "style.safetensors", shapes)
			item := must(newTestLoader().Locator().ResolveItem(discovery.LoRA, path))
			if (item.Family == zimage.Family.Name) != isZImage {
				t.Errorf("%s of width %d has the family %q", layer, width, item.Family)
			}
		}
	}
}
