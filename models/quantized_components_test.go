package models

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/weights/weightstest"
	"eddy/models/checkpoint"
	"eddy/models/discovery/discoverytest"
	"eddy/models/flowpipeline"
)

var unsupportedGGUF = string(weightstest.EncodeGGUF(nil, weightstest.RawTensor{Name: "a", DType: "IQ4_XS"}))

func TestQuantizedTextEncoderIsNamedWhenNoOtherIsFound(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory, path := writeStandaloneTransformer(t, "tiny-sd35")
	discoverytest.WriteFile(t, filepath.Dir(path), "t5xxl-Q4.gguf", unsupportedGGUF)
	discoverytest.WriteFile(t, filepath.Dir(path), "denoiser-Q4.gguf", unsupportedGGUF)
	gptqShapes := discoverytest.Shapes{"layer.qweight": {1}}
	discoverytest.WriteSafetensors(t, directory, "text_encoders/packed.safetensors", gptqShapes)
	_, err := loadOnCPU(path)
	if !strings.Contains(fmt.Sprint(err), "packed.safetensors is quantized to GPTQ") {
		t.Errorf("error = %v, expected it to name the quantized encoder", err)
	}

	extractComponent("tiny-sd35", checkpoint.VAEPrefix, filepath.Join(directory, "vae", "a.safetensors"))
	for _, name := range []string{"clip_l", "clip_g"} {
		prefix := flowpipeline.BundledEncodersPrefix + name + ".transformer."
		extractComponent("tiny-sd35", prefix, filepath.Join(directory, "clip", name+".safetensors"))
	}
	warnings := fmt.Sprint(loadMMDiT(t, path, device.NewCPU()).ModelInfo.Warnings)
	if !strings.Contains(warnings, "t5xxl-Q4.gguf is quantized to GGUF's IQ4_XS") ||
		strings.Contains(warnings, "denoiser-Q4") {
		t.Errorf("warnings = %s, expected them to name the quantized T5 and not the denoiser", warnings)
	}
}

func TestQuantizedTextEncoderIsNamedWhenAnotherReplacesIt(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	directory, path := writeStandaloneTransformer(t, "tiny-sd35")
	discoverytest.WriteFile(t, filepath.Dir(path), "t5xxl-Q4.gguf", unsupportedGGUF)
	extractComponent("tiny-sd35", checkpoint.VAEPrefix, filepath.Join(directory, "vae", "a.safetensors"))
	for _, name := range []string{"clip_l", "clip_g", "t5xxl"} {
		prefix := flowpipeline.BundledEncodersPrefix + name + ".transformer."
		extractComponent("tiny-sd35", prefix, filepath.Join(directory, "clip", name+".safetensors"))
	}
	warnings := fmt.Sprint(loadMMDiT(t, path, device.NewCPU()).ModelInfo.Warnings)
	if !strings.Contains(warnings, "Skipped for the T5") || strings.Count(warnings, "t5xxl-Q4.gguf") != 1 {
		t.Errorf("warnings = %s, expected them to name the skipped file once", warnings)
	}
}
