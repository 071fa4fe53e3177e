package models

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/pipeline"
	"eddy/engine/weights"
	"eddy/models/checkpoint"
	"eddy/models/components"
	"eddy/models/flowpipeline"
	"eddy/models/flux1"
	"eddy/models/flux2"
	"eddy/models/mmdit"
	"eddy/models/sd3"
)

// extractComponent writes the tensors of a tiny checkpoint that have prefix to path, if there are any.
func extractComponent(modelName, prefix, path string) {
	bundle := openTinyCheckpoint(modelName)
	if tensors := must(weights.ReadAll(bundle.SelectPrefix(prefix))); len(tensors) > 0 {
		writeTensorFile(path, tensors)
	}
}

// writeStandaloneTransformer writes a tiny model's transformer without the other components, with eddy.json and the
// configs.
func writeStandaloneTransformer(t *testing.T, modelName string) (directory, path string) {
	directory = filepath.Join(t.TempDir(), "models", "diffusion_models")
	path = filepath.Join(directory, "bare.safetensors")
	extractComponent(modelName, checkpoint.DenoiserPrefix, path)
	modelConfig := map[string]any{"configs": "configs", "size": "48x32", "text_tokens": 48}
	must(0, fsutil.WriteFileAtomic(filepath.Join(directory, "bare.eddy.json"), fsutil.NewJSONWriteFunc(modelConfig)))
	configs := devicetest.LoadMapFS("testdata/" + modelName)
	for name := range configs {
		if strings.HasSuffix(name, ".safetensors") {
			delete(configs, name)
		}
	}
	must(0, os.CopyFS(filepath.Join(directory, "configs"), configs))
	return filepath.Dir(directory), path
}

func TestStandaloneTransformerLoadsAdjacentComponents(t *testing.T) {
	for modelName, spec := range map[string]flowpipeline.Spec[mmdit.Config]{
		"tiny-sd35":  sd3.Spec,
		"tiny-flux1": flux1.Spec,
		"tiny-flux2": flux2.Spec,
	} {
		t.Run(modelName, func(t *testing.T) {
			devicetest.IsolateEnvironment(t)
			directory, path := writeStandaloneTransformer(t, modelName)
			_, err := loadOnCPU(path)
			expectedCount := 3
			if modelName == "tiny-flux2" { // it has one text encoder
				expectedCount = 2
			}
			missing, _ := errors.AsType[components.MissingComponentsError](err)
			if len(missing.Components) != expectedCount {
				t.Errorf("without components: error = %v", err)
			}
			for _, prefix := range []string{checkpoint.VAEPrefix, flowpipeline.BundledVAEPrefix} {
				extractComponent(modelName, prefix, filepath.Join(directory, "vae", "a.safetensors"))
			}
			for _, encoderSpec := range spec.TextEncoderSpecs {
				if encoderSpec.IsOptional {
					model := loadMMDiT(t, path, device.NewCPU())
					hasWarning := slices.ContainsFunc(model.ModelInfo.Warnings, func(warning string) bool {
						return strings.Contains(warning, "without T5")
					})
					if len(model.TextEncoders.Encoders) != 2 || !hasWarning {
						t.Errorf("without T5 it has %d encoders, and warnings %q",
							len(model.TextEncoders.Encoders), model.ModelInfo.Warnings)
					}
				}
				prefix := flowpipeline.BundledEncodersPrefix + encoderSpec.BundleName + ".transformer."
				encoderPath := filepath.Join(directory, "text_encoders", encoderSpec.BundleName+".safetensors")
				extractComponent(modelName, prefix, encoderPath)
			}
			model := loadMMDiT(t, path, device.NewCPU())
			vectors := devicetest.OpenVectors(modelName)
			pixels := decodeAndClamp(t, model, sampleFlowLatents(t, model))
			assertNear(t, "the image", pixels, vectors.ReadTensor("image"))
		})
	}
}

// InferConfig assumes the default head size and rotary axes, which the tiny models do not have.
func TestCheckpointConfigIsInferredFromTensorShapes(t *testing.T) {
	defaults := map[mmdit.Architecture]mmdit.Config{}
	for _, spec := range []flowpipeline.Spec[mmdit.Config]{sd3.Spec, flux1.Spec, flux2.Spec} {
		config := spec.DefaultTransformerConfig()
		defaults[config.Architecture] = config
	}
	for _, modelName := range tinyTransformerNames {
		expected := loadMMDiT(t, "testdata/"+modelName, device.NewCPU()).TransformerConfig.(mmdit.Config)
		source := flowpipeline.SelectTransformer(openTinyCheckpoint(modelName))
		actual := mmdit.InferConfig(defaults[expected.Architecture], source)
		actual.NumAttentionHeads = expected.NumAttentionHeads
		actual.AttentionHeadDim = expected.AttentionHeadDim
		actual.AxesDimsRoPE = expected.AxesDimsRoPE
		expected.OutChannels = expected.InChannels
		if fmt.Sprint(actual) != fmt.Sprint(expected) {
			t.Errorf("%s has %+v, expected %+v", modelName, actual, expected)
		}
	}
}

// The counts are those of the published checkpoints.
func TestTransformerParameterCountsMatchPublishedCheckpoints(t *testing.T) {
	devConfig := flux1.DefaultTransformerConfig()
	kleinConfig := flux2.DefaultTransformerConfig()
	devConfig.GuidanceEmbeds = true
	kleinConfig.NumLayers = 5
	kleinConfig.NumSingleLayers = 20
	kleinConfig.NumAttentionHeads = 24
	kleinConfig.JointAttentionDim = 7680
	kleinConfig.GuidanceEmbeds = false
	for expected, config := range map[int]mmdit.Config{
		11_901_408_320: devConfig,
		11_891_178_560: flux1.DefaultTransformerConfig(),
		3_875_544_576:  kleinConfig,
	} {
		actual := must(graph.Build(flowpipeline.DefineTransformer(config))).CountParameters()
		if actual != expected {
			t.Errorf("%+v has %d parameters, expected %d", config, actual, expected)
		}
	}
}

func TestVAEOverrideReplacesMMDiTDecoder(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	runOnEachTransformer(t, device.NewCPU(), func(
		t *testing.T, name string, model *flowpipeline.Model, vectors devicetest.Vectors,
	) {
		path := filepath.Join(t.TempDir(), "other.safetensors")
		for _, prefix := range []string{checkpoint.VAEPrefix, flowpipeline.BundledVAEPrefix} {
			extractComponent(name, prefix, path)
		}
		overridden := must(pipeline.PrepareModel(model, newFlowRequest(model, "vae", path))).(*flowpipeline.Model)
		pixels := decodeAndClamp(t, overridden, vectors.ReadTensor("latent"))
		assertNear(t, "the image", pixels, vectors.ReadTensor("image"))
		if overridden.Decoder == model.Decoder {
			t.Error("the default VAE was not replaced")
		}
		other := "testdata/" + selectOtherName(name, "tiny-flux1", "tiny-sd3") + "/vae"
		err := pipeline.ValidateRequest(model, newFlowRequest(model, "vae", other))
		if !errorContains(err, "other latents") {
			t.Errorf("another family's VAE: error = %v", err)
		}
	})
}

func TestInvalidTransformerConfigsAreRejectedWithCause(t *testing.T) {
	const config = "transformer/config.json"
	for _, testCase := range []struct{ modelName, file, old, replacement, expected string }{
		{
			modelName:   "tiny-sd35",
			file:        config,
			old:         `"rms_norm"`,
			replacement: `"layer_norm"`,
			expected:    `qk_norm "layer_norm" is not supported`,
		},
		{
			modelName:   "tiny-sd35",
			file:        config,
			old:         `"pos_embed_max_size": 11`,
			replacement: `"pos_embed_max_size": 0`,
			expected:    "is empty",
		},
		{
			modelName:   "tiny-sd35",
			file:        config,
			old:         `"num_layers": 2`,
			replacement: `"num_layers": 1000000000`,
			expected:    "far more than the",
		},
		{
			modelName:   "tiny-flux1",
			file:        config,
			old:         `"out_channels": null`,
			replacement: `"out_channels": 8`,
			expected:    "takes an image beside the noise",
		},
		{
			modelName:   "tiny-flux2",
			file:        config,
			old:         `"mlp_ratio": 3.0`,
			replacement: `"mlp_ratio": 1e300`,
			expected:    "does not fit its config",
		},
		{
			modelName:   "tiny-flux2",
			file:        config,
			old:         `"rope_theta": 2000`,
			replacement: `"rope_theta": 0`,
			expected:    "rope_theta must be",
		},
		{
			modelName:   "tiny-flux2",
			file:        "text_encoder/config.json",
			old:         `"num_hidden_layers": 28`,
			replacement: `"num_hidden_layers": 20`,
			expected:    "not among Qwen3's 20",
		},
		{
			modelName:   "tiny-flux2",
			file:        "vae/config.json",
			old:         `"AutoencoderKLFlux2"`,
			replacement: `"AutoencoderKL"`,
			expected:    `does not evaluate ("bn.running_mean"`,
		},
	} {
		directory := devicetest.LoadMapFS("testdata/" + testCase.modelName)
		replaceInMapFile(directory, testCase.file, testCase.old, testCase.replacement)
		if _, err := loadFSOnCPU(directory); !errorContains(err, testCase.expected) {
			t.Errorf("%s with %s: error = %v, expected %q",
				testCase.modelName, testCase.replacement, err, testCase.expected)
		}
	}
}
