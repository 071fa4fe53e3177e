package models

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/pipeline"
	"eddy/engine/tensor"
	"eddy/engine/weights/weightstest"
	"eddy/models/checkpoint"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/flowpipeline"
)

// wideSize is the width to which the tiny FLUX.1 is scaled, so that its matrices are block-quantized.
const wideSize = 256

// sampleWideTensors returns random tensors like those of the tiny FLUX.1 under prefix. Its hidden sizes, 16 and 24,
// become wideSize.
func sampleWideTensors(prefix string) tensorMap {
	noise := tensor.NewTorchCPUGenerator(0)
	shapes := openTinyCheckpoint("tiny-flux1").SelectPrefix(prefix).Shapes()
	tensors := tensorMap{}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		shape := slices.Clone(shapes[name])
		for axis, length := range shape {
			if length == 24 {
				shape[axis] = wideSize
			} else if length%16 == 0 && length < wideSize && !isFixedAxis(name, axis) {
				shape[axis] *= wideSize / 16
			}
		}
		tensors[name] = noise.SampleNormal(shape...).Scale(0.5 / math.Sqrt(float64(shape[len(shape)-1])))
		if strings.Contains(name, "norm") {
			tensors[name] = tensor.Full(1, shape...)
		}
	}
	return tensors
}

// isFixedAxis reports whether an axis counts latent channels or position buckets.
func isFixedAxis(name string, axis int) bool {
	return name == "img_in.weight" && axis == 1 || strings.HasPrefix(name, "final_layer.linear.") && axis == 0 ||
		strings.Contains(name, "relative_attention_bias")
}

// llamaCppT5Names gives llama.cpp's names to the tensors of T5.
var llamaCppT5Names = strings.NewReplacer(
	"shared", "token_embd", "encoder.final_layer_norm", "enc.output_norm", "encoder.block", "enc.blk",
	"layer.0.SelfAttention.relative_attention_bias", "attn_rel_b", "layer.0.SelfAttention.", "attn_",
	"layer.0.layer_norm", "attn_norm", "layer.1.layer_norm", "ffn_norm", "layer.1.DenseReluDense.wi_0", "ffn_gate",
	"layer.1.DenseReluDense.wi_1", "ffn_up", "layer.1.DenseReluDense.wo", "ffn_down",
)

// encodeQuantizedFile stores the wide matrices in Q8_0 for the extension ".gguf", and otherwise in int8 with ConvRot.
func encodeQuantizedFile(extension, architecture string, tensors tensorMap) string {
	quantize := weightstest.QuantizeToInt8ConvRot
	if extension == ".gguf" {
		quantize = weightstest.QuantizeToQ80
	}
	var stored []weightstest.RawTensor
	for name, value := range tensors {
		if extension == ".gguf" && architecture == "t5encoder" {
			name = llamaCppT5Names.Replace(name)
		}
		if len(value.Shape) == 2 && value.Shape[1]%wideSize == 0 {
			stored = append(stored, quantize(name, value)...)
		} else {
			stored = append(stored, weightstest.NewFloat32Tensor(name, value))
		}
	}
	if extension == ".gguf" {
		return string(weightstest.EncodeGGUF(map[string]string{"general.architecture": architecture}, stored...))
	}
	return string(weightstest.EncodeSafetensors(stored...))
}

// writeWideFLUXFiles writes all but the transformer and T5 of a wide FLUX.1 in ComfyUI's layout. The paths for those
// two have no extension.
func writeWideFLUXFiles(t *testing.T) (transformerPath, t5Path string) {
	directory, path := writeStandaloneTransformer(t, "tiny-flux1")
	must(0, os.Remove(path))
	for _, prefix := range []string{checkpoint.VAEPrefix, flowpipeline.BundledVAEPrefix} {
		extractComponent("tiny-flux1", prefix, filepath.Join(directory, "vae", "ae.safetensors"))
	}
	extractComponent("tiny-flux1", flowpipeline.BundledEncodersPrefix+"clip_l.transformer.",
		filepath.Join(directory, "text_encoders", "clip_l.safetensors"))
	sizeReplacer := strings.NewReplacer(": 24,", ": 256,", `"d_kv": 8`, `"d_kv": 128`,
		`"num_attention_heads": 2`, `"num_attention_heads": 32`)
	for _, name := range []string{"configs/transformer/config.json", "configs/text_encoder_2/config.json"} {
		config := must(os.ReadFile(filepath.Join(filepath.Dir(path), name)))
		discoverytest.WriteFile(t, filepath.Dir(path), name, sizeReplacer.Replace(string(config)))
	}
	return strings.TrimSuffix(path, ".safetensors"), filepath.Join(directory, "text_encoders", "t5xxl")
}

// writeQuantizedFLUX writes a wide FLUX.1 with a quantized transformer and T5, and its dequantized copy.
func writeQuantizedFLUX(t *testing.T, extension string) (quantizedPath, floatPath string) {
	writeQuantized := func(basePath, architecture, prefix string) string {
		content := encodeQuantizedFile(extension, architecture, sampleWideTensors(prefix))
		return discoverytest.WriteFile(t, filepath.Dir(basePath), filepath.Base(basePath)+extension, content)
	}
	transformerPath, t5Path := writeWideFLUXFiles(t)
	transformerPath = writeQuantized(transformerPath, "flux", checkpoint.DenoiserPrefix)
	t5Path = writeQuantized(t5Path, "t5encoder", flowpipeline.BundledEncodersPrefix+"t5xxl.transformer.")
	floatPath, floatT5Path := writeWideFLUXFiles(t)
	writeTensorFile(floatT5Path+".safetensors", readTensorFile(t5Path))
	return transformerPath, writeTensorFile(floatPath+".safetensors", readTensorFile(transformerPath))
}

func writeWideLoRA(t *testing.T) string {
	noise := tensor.NewTorchCPUGenerator(1)
	tensors := tensorMap{}
	for _, layer := range []string{"transformer_blocks.0.attn.to_v", "single_transformer_blocks.0.attn.to_v"} {
		tensors["transformer."+layer+".lora_A.weight"] = noise.SampleNormal(4, wideSize).Scale(0.4)
		tensors["transformer."+layer+".lora_B.weight"] = noise.SampleNormal(wideSize, 4).Scale(0.4)
	}
	return writeTensorFile(filepath.Join(t.TempDir(), "lora.safetensors"), tensors)
}

func generateFlowPixels(t *testing.T, model *flowpipeline.Model, settings ...string) tensor.Tensor {
	req := newFlowRequest(model, append([]string{"steps", "2", "guidance", "1"}, settings...)...)
	return decodeAndClamp(t, model, sampleLatents(t, model, req))
}

func TestQuantizedFilesGiveTheImageOfTheirDequantizedCopy(t *testing.T) {
	const tolerance = 0.003
	devicetest.IsolateEnvironment(t)
	for _, extension := range []string{".gguf", ".safetensors"} {
		quantizedPath, floatPath := writeQuantizedFLUX(t, extension)
		quantized := loadMMDiT(t, quantizedPath, device.NewCPU())
		dequantized := loadMMDiT(t, floatPath, device.NewCPU())
		expected := generateFlowPixels(t, dequantized)
		expectedWithPrompt := generateFlowPixels(t, dequantized, "prompt", "a fox")
		loraPath := writeWideLoRA(t)
		expectedWithLoRA := generateFlowPixels(t, dequantized, "lora", loraPath)
		plainError := tensor.ComputeRelativeError(generateFlowPixels(t, quantized), expected)
		loraError := tensor.ComputeRelativeError(generateFlowPixels(t, quantized, "lora", loraPath), expectedWithLoRA)
		t.Logf("%s: relative error = %.1e, and %.1e with the LoRA", extension, plainError, loraError)
		if max(plainError, loraError) > tolerance {
			t.Errorf("%s: expected at most %v", extension, tolerance)
		}
		promptEffect := tensor.ComputeRelativeError(expectedWithPrompt, expected)
		loraEffect := tensor.ComputeRelativeError(expectedWithLoRA, expected)
		if min(promptEffect, loraEffect) < 5*tolerance {
			t.Errorf("another prompt changes the image by %.1e and the LoRA by %.1e, too little to detect an error",
				promptEffect, loraEffect)
		}
	}
}

func TestQuantizedFilesStayQuantizedUnlessAPrecisionIsSet(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	// estimateMemory returns the bytes of the transformer and of T5, at a size at which the weights dominate.
	estimateMemory := func(path, precision string) [2]float64 {
		model := loadMMDiT(t, path, device.NewCPU())
		req := newFlowRequest(model, "weights", precision)
		prepared := must(pipeline.PrepareModel(model, req)).(*flowpipeline.Model)
		symbols := graph.SymbolValues{"batch": 1, "rows": 1, "columns": 1, "tokens": 1}
		t5 := prepared.TextEncoders.LastEncoder()
		return [2]float64{prepared.Transformer.EstimateMemory(symbols), t5.EstimateMemory(symbols)}
	}
	for _, extension := range []string{".gguf", ".safetensors"} {
		quantizedPath, floatPath := writeQuantizedFLUX(t, extension)
		automatic := estimateMemory(quantizedPath, "auto")
		float16Bytes := estimateMemory(quantizedPath, "16")
		t.Logf("%s: %v bytes, and %v in 16 bits", extension, automatic, float16Bytes)
		if expected := estimateMemory(quantizedPath, "8"); automatic != expected {
			t.Errorf("%s: memory = %v, expected that of 8 bits, %v", extension, automatic, expected)
		}
		if expected := estimateMemory(floatPath, "16"); float16Bytes != expected {
			t.Errorf("%s: memory in 16 bits = %v, expected %v as for the copy", extension, float16Bytes, expected)
		}
		if automatic[0] >= float16Bytes[0] || automatic[1] >= float16Bytes[1] {
			t.Errorf("%s: expected less memory than in 16 bits", extension)
		}
		int4Bytes := estimateMemory(quantizedPath, "4")
		if int4Bytes[0] >= automatic[0] || int4Bytes[1] != automatic[1] {
			t.Errorf("%s: memory in 4 bits = %v, expected less for the transformer only", extension, int4Bytes)
		}
	}
}

func TestGGUFModelIsListedAndLoadsByNameWithSelectedVAE(t *testing.T) {
	discoverytest.SetTempHome(t)
	path, _ := writeQuantizedFLUX(t, ".gguf")
	directory := filepath.Dir(filepath.Dir(path))
	vaePath := filepath.Join(t.TempDir(), "selected.safetensors")
	must(0, os.Rename(filepath.Join(directory, "vae", "ae.safetensors"), vaePath))
	must(0, os.CopyFS(appconfig.LoadConfig().ModelsDirectory, os.DirFS(directory)))
	items, _ := newTestLoader().ListInstalled(t.Context())
	for name, expectedKind := range map[string]discovery.Kind{"bare": discovery.Model, "t5xxl": discovery.TextEncoder} {
		index := slices.IndexFunc(items, func(item InstalledItem) bool { return item.Name == name })
		if index < 0 || items[index].Kind != expectedKind || items[index].ErrorMessage != "" {
			t.Errorf("items = %+v, expected a usable %s called %s", items, expectedKind, name)
		}
	}
	if _, isListed := newTestLoader().Locator().ListPathsByName(discovery.Model)["bare"]; !isListed {
		t.Error("the model is not among the names of models")
	}
	must(newTestLoader().LoadModelWithVAE(t.Context(), "bare", vaePath, device.NewCPU(), nil)).Close()
}
