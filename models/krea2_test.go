package models

import (
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/pipeline"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/catalog"
	"eddy/models/diffusers"
	"eddy/models/flowpipeline"
	"eddy/models/krea2"
	"eddy/models/runner"
	"eddy/models/tokenizer"
	"eddy/models/trainable"
)

// These tests compare with the vectors from reference/krea2_vectors.py.

const (
	krea2Name      = "tiny-krea2"
	krea2Directory = "testdata/tiny-krea2"
)

func TestKrea2NetworksMatchPyTorch(t *testing.T) {
	vectors := devicetest.OpenVectors(krea2Name)
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, dev *device.Device) {
		model := loadMMDiT(t, krea2Directory, dev)
		assertTransformerMatches(t, model, vectors, "transformer", dev.Target.Precision)
		vectors.AssertMatchesReference(t, "encoder", runner.AsNetwork(model.Encoder), dev.Target.Precision)
		vectors.AssertMatchesReference(t, "decoder", runner.AsNetwork(model.Decoder), dev.Target.Precision)
	})
}

// The directory declares Raw. The name of the checkpoint identifies no variant, so it has the schedule of Turbo.
func TestKrea2DirectoryAndCheckpointMatchDiffusers(t *testing.T) {
	vectors := devicetest.OpenVectors(krea2Name)
	pathsByVariant := map[string]string{"raw": krea2Directory, "turbo": krea2Directory + "-single.safetensors"}
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision != graph.Float32 {
			return // TestKrea2NetworksMatchPyTorch covers float16
		}
		for variant, path := range pathsByVariant {
			model := loadMMDiT(t, path, dev)
			latents := sampleFlowLatents(t, model)
			assertNear(t, "the latent from "+path, latents, vectors.ReadTensor("latent."+variant))
			assertNear(t, "the image", decodeAndClamp(t, model, latents), vectors.ReadTensor("image."+variant))
			withLoRA := sampleFlowLatents(t, model, "lora", formatLoRASetting(krea2Name, "diffusers", "0.8"))
			assertNear(t, "the latent with a LoRA", withLoRA, vectors.ReadTensor("latent."+variant+".lora"))
		}
	})
}

func TestKrea2VectorsDetectWrongPromptScheduleLoRAAndAttention(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	vectors := devicetest.OpenVectors(krea2Name)
	reference := vectors.ReadTensor("latent.raw")
	model := loadMMDiT(t, krea2Directory, device.NewCPU())
	assertFar(t, "a wrong prompt", sampleFlowLatents(t, model, "prompt", "a purple octopus on pink"), reference)
	assertFar(t, "diffusers' guidance scale as w", sampleFlowLatents(t, model, "guidance", "1.5"), reference)
	assertFar(t, "the schedule of Turbo", vectors.ReadTensor("latent.turbo"), reference)
	assertFar(t, "a missing LoRA", vectors.ReadTensor("latent.raw.lora"), reference)
	uniformAttention := loadWithScaledWeights(t, krea2Directory, map[string]float64{"to_q.weight": 0}, device.NewCPU())
	assertFar(t, "uniform attention", sampleFlowLatents(t, uniformAttention), reference)
}

func TestKrea2AcceptsEveryLoRAKeyFormat(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadMMDiT(t, krea2Directory, device.NewCPU())
	for _, keyFormat := range []string{"comfy", "ai-toolkit", "kohya"} {
		actual := sampleFlowLatents(t, model, "lora", formatLoRASetting(krea2Name, keyFormat, "0.8"))
		assertNear(t, keyFormat, actual, devicetest.OpenVectors(krea2Name).ReadTensor("latent.raw.lora"))
	}
	otherLoRA := formatLoRASetting("tiny-flux1", "kohya", "1")
	err := pipeline.ValidateRequest(model, newFlowRequest(model, "lora", otherLoRA))
	if !errorContains(err, "is a LoRA for") {
		t.Errorf("another family's LoRA: error = %v", err)
	}
}

func TestKrea2Img2ImgAndInpaintingMatchReference(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadMMDiT(t, krea2Directory, device.NewCPU())
	for _, kind := range []string{"image", "mask"} {
		actual := sampleLatents(t, model, newImg2ImgRequest(model, "euler", kind, 0.6))
		assertNear(t, kind, actual, devicetest.OpenVectors(krea2Name).ReadTensor("latent."+kind))
	}
}

func TestKrea2TruncatesThePromptAndKeepsTheTemplateSuffix(t *testing.T) {
	const longPrompt = "a purple octopus on yellow, with a fox on grass behind it"
	devicetest.IsolateEnvironment(t)
	model := loadMMDiT(t, krea2Directory, device.NewCPU())
	actual := must(model.TextEncoders.EncodePrompt(t.Context(), longPrompt))["text"]
	assertNear(t, "the hidden states", actual, devicetest.OpenVectors(krea2Name).ReadTensor("transformer.in.text"))
	if truncated := model.FindTruncatedText(longPrompt); truncated != "grass behind it" {
		t.Errorf("truncated text = %q", truncated)
	}
}

// diffusers assumes these token counts, which Eddy derives from the tokenizer.
func TestKrea2TemplateHasThePublishedTokenCounts(t *testing.T) {
	standard := tokenizer.LoadStandardQwen().WithSystemPrompt(krea2.QwenOptions.SystemPrompt)
	prefixLength := len(standard.TokenizeText(""))
	suffixLength := len(standard.AddSpecialTokens(nil, 0))
	if prefixLength != 34 || suffixLength != 5 {
		t.Errorf("the prefix has %d tokens and the suffix %d, expected 34 and 5", prefixLength, suffixLength)
	}
}

// The output of the MLP and the residual stream exceed the float16 maximum in each case. The CPU cannot overflow, since
// it computes float16 operators in float32.
func TestKrea2ActivationsBeyondFloat16GiveTheRightPrediction(t *testing.T) {
	vectors := devicetest.OpenVectors(krea2Name)
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		if dev.Target.Precision != graph.Float16 {
			t.Skip("the device does not use float16")
		}
		for factor, expectsRetry := range map[float64]bool{128: false, 32768: true} {
			factors := map[string]float64{
				"transformer_blocks.0.ff.up.weight":   factor,
				"transformer_blocks.0.ff.down.weight": 256,
			}
			runTransformer := func(dev *device.Device) tensor.Tensor {
				model := loadWithScaledWeights(t, krea2Directory, factors, dev)
				return runContextAndTransformer(t, model, vectors.ReadInputs("transformer"))
			}
			expected := runTransformer(device.NewCPU())
			const cudaRewrites = graph.Float16ResidualStream | graph.FoldedModulation
			for _, optimization := range []graph.Optimizations{0, cudaRewrites} {
				logged := devicetest.CaptureLog(t)
				exactDevice := devicetest.WithExactFloat32(dev)
				exactDevice.Target.Optimizations |= optimization
				relativeError := tensor.ComputeRelativeError(runTransformer(exactDevice), expected)
				hasRetried := strings.Contains(logged.String(), "overflowed")
				t.Logf("factor %v: relative error %.1e, retried: %t", factor, relativeError, hasRetried)
				if !(relativeError < devicetest.MismatchThreshold) || hasRetried != expectsRetry {
					t.Errorf("factor %v: expected an accurate prediction, and retried: %t", factor, expectsRetry)
				}
			}
		}
	})
}

func loadKrea2WithChangedIndex(old, replacement string) (engine.Model, error) {
	directory := devicetest.LoadMapFS(krea2Directory)
	replaceInMapFile(directory, diffusers.IndexFileName, old, replacement)
	return newTestLoader().loadDirectory(fsutil.Directory{FS: directory}, "renamed", device.NewCPU())
}

func TestDistilledKrea2DirectoryIsTurboAndCannotBeTrained(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := must(loadKrea2WithChangedIndex(`"is_distilled": false`, `"is_distilled": true`))
	defer model.Close()
	expected := devicetest.OpenVectors(krea2Name).ReadTensor("latent.turbo")
	assertNear(t, "the latent", sampleFlowLatents(t, model), expected)
	if _, err := trainable.New(model); !errorContains(err, "train Krea 2 Raw, "+catalog.Krea2Raw) {
		t.Errorf("training error = %v", err)
	}
}

func TestKrea2DirectoryWithOtherTextLayersIsRejected(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	if _, err := loadKrea2WithChangedIndex("35", "34"); !errorContains(err, "text_encoder_select_layers") {
		t.Errorf("error = %v", err)
	}
}

func TestKrea2WithInvalidHeadCountsIsRejected(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for headCount, expectedMessage := range map[string]string{"3": "not a multiple", "2000000000": "1 to 256"} {
		directory := devicetest.LoadMapFS(krea2Directory)
		const key = `"num_attention_heads": `
		replaceInMapFile(directory, "transformer/"+diffusers.ConfigFileName, key+"4", key+headCount)
		if _, err := loadFSOnCPU(directory); !errorContains(err, expectedMessage) {
			t.Errorf("%s heads: error = %v", headCount, err)
		}
	}
}

func TestKrea2AcceptsAVAEUnderWansKeysAndRejectsAnotherFamilysVAE(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadMMDiT(t, krea2Directory, device.NewCPU())
	tensors := must(weights.ReadAll(openTinyCheckpoint(krea2Name).SelectPrefix(flowpipeline.BundledVAEPrefix)))
	path := writeTensorFile(filepath.Join(t.TempDir(), "wan_vae.safetensors"), tensors)
	replaced := must(model.WithOverrides(newFlowRequest(model, "vae", path)))
	vectors := devicetest.OpenVectors(krea2Name)
	pixels := decodeAndClamp(t, replaced, vectors.ReadTensor("latent.raw"))
	assertNear(t, "the image", pixels, vectors.ReadTensor("image.raw"))
	if _, err := model.WithOverrides(newFlowRequest(model, "vae", zImageDirectory+"/vae")); err == nil {
		t.Error("the VAE of Z-Image was accepted")
	}
}
