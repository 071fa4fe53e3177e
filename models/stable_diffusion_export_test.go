package models

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/pipeline"
	"eddy/engine/tensor"
	"eddy/models/runner"
	"eddy/models/stablediffusion"
)

// These tests compare the ONNX exports from reference/optimum_export.py with the vectors of the tiny pipelines.

func extractArchive(t *testing.T, name string) string {
	archive := must(zip.OpenReader("testdata/" + name + ".zip"))
	directory := filepath.Join(t.TempDir(), name)
	defer archive.Close()
	must(0, os.CopyFS(directory, archive))
	return directory
}

func loadONNXExport(t *testing.T, directory string, dev *device.Device) *stablediffusion.Model {
	return loadTestModel[*stablediffusion.Model](t, newTestLoader(), directory, dev)
}

func TestOptimumExportMatchesDiffusers(t *testing.T) {
	for _, modelName := range []string{"tiny-sd1", "tiny-sdxl"} {
		vectors := devicetest.OpenVectors(modelName)
		directory := extractArchive(t, modelName+"-optimum")
		devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
			model := loadONNXExport(t, directory, devicetest.WithExactFloat32(dev))
			// The exports were traced to accept the odd latent size of the vectors.
			model.ModelInfo.SizeMultiple = model.ModelInfo.VAEScaleFactor
			for name, network := range listSDNetworks(model) {
				actual := must(runner.RunSingleOutput(t.Context(), network, vectors.ReadInputs(name)))
				assertNear(t, modelName+" "+name, actual, vectors.ReadTensor(name+".out"))
			}
			for _, name := range []string{"latent", "latent.long"} {
				actual := sampleSDLatents(t, model, sdSettingsByKey[name]...)
				assertNear(t, modelName+" "+name, actual, vectors.ReadTensor(name))
			}
		})
	}
}

// This export does not support the vectors' size, so the reference is the safetensors model, which matches them.
func TestLegacyFloat16ExportMatchesSafetensors(t *testing.T) {
	vectors := devicetest.OpenVectors("tiny-sd1")
	directory := extractArchive(t, "tiny-sd1-older-onnx")
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, dev *device.Device) {
		model := loadONNXExport(t, directory, dev)
		reference := loadTinySD(t, "tiny-sd1", device.NewCPU())
		for _, name := range []string{"clip", "unet", "decoder"} {
			inputs := vectors.ReadInputs(name)
			if name == "unet" {
				inputs["x"] = tensor.NewTorchCPUGenerator(0).SampleNormal(1, 8, 12, 4)
			}
			actual := must(runner.RunSingleOutput(t.Context(), listSDNetworks(model)[name], inputs))
			expected := must(runner.RunSingleOutput(t.Context(), listSDNetworks(reference)[name], inputs))
			relativeError := tensor.ComputeRelativeError(actual, expected)
			tolerance := 2 * vectors.ReadTensor(name + ".float16_error").Data[0]
			t.Logf("%s: relative error %.1e, tolerance %.1e", name, relativeError, tolerance)
			if !(relativeError <= float64(tolerance)) {
				t.Errorf("%s differs from the reference", name)
			}
		}
		req := newSDRequest(model, "size", "64x32", "prompt", longPrompt)
		psnr := devicetest.ComputePSNR(generateTestImage(t, model, req), generateTestImage(t, reference, req))
		t.Logf("%.1f dB", psnr)
		if psnr < 55 {
			t.Error("the image differs from the reference")
		}
	})
}

func TestExportRejectsUnsupportedSettings(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	addTestSearchPath(t, "tiny-sd1-overrides")
	model := loadONNXExport(t, extractArchive(t, "tiny-sd1-optimum"), device.NewCPU())
	for _, testCase := range []struct{ key, value, expected string }{
		{"lora", "testdata/tiny-sd1-overrides/kohya.safetensors", "is an ONNX model"},
		{"prompt", "a fox <lora:kohya:0.8>", "is an ONNX model"},
		{"prompt", "a embedding:plush fox", "is an ONNX model"},
		{"clip-skip", "2", "is an ONNX model"},
		{"vae", "testdata/tiny-sd1/vae", "is an ONNX model"},
		{"size", "56x40", "multiples of 16"},
	} {
		err := pipeline.ValidateRequest(model, must(model.Info().Defaults.WithSetting(testCase.key, testCase.value)))
		if !errorContains(err, testCase.expected) {
			t.Errorf("%s %s: error = %v, expected %q", testCase.key, testCase.value, err, testCase.expected)
		}
	}
}

func TestCorruptExportErrorNamesCause(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, testCase := range []struct{ file, content, expected string }{
		{"unet/model.onnx_data", "", "model.onnx_data is missing"},
		{"unet/model.onnx", "", "model.onnx is missing"},
		{"vae_decoder/model.onnx", "<html>", "is a web page"},
		{"unet/model.onnx", string(must(os.ReadFile("testdata/onnx/half.onnx"))), "where that of Stable Diffusion"},
		{"unet/config.json", `{"in_channels": 9}`, "inpainting"},
		{"text_encoder/config.json", `{"max_position_embeddings": 1000000000}`, "do not describe"},
	} {
		directory := extractArchive(t, "tiny-sd1-optimum")
		must(0, os.Remove(filepath.Join(directory, testCase.file)))
		if testCase.content != "" {
			must(0, os.WriteFile(filepath.Join(directory, testCase.file), []byte(testCase.content), 0o666))
		}
		if _, err := loadOnCPU(directory); !errorContains(err, testCase.expected) {
			t.Errorf("%s: error = %v, expected %q", testCase.file, err, testCase.expected)
		}
	}
}
