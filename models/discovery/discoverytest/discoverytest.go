// Package discoverytest writes fixture files that have a model's tensor names and zero weights.
package discoverytest

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"eddy/engine/appconfig/configtest"
)

// Shapes maps the names of a file's tensors to their shapes.
type Shapes map[string][]int

// The minimal shapes that identify each kind of file.
var (
	SD1Shapes = Shapes{
		"model.diffusion_model.input_blocks.0.0.weight":      {8, 4, 3, 3},
		"cond_stage_model.transformer.final_layer_norm.bias": {8},
	}
	SDXLShapes = Shapes{
		"model.diffusion_model.input_blocks.0.0.weight": {8, 4, 3, 3},
		"conditioner.embedders.1.model.ln_final.bias":   {8},
	}
	LoRAShapes = Shapes{
		"lora_unet_mid_block_attentions_0_transformer_blocks_0_attn2_to_k.lora_down.weight": {4, 768},
	}
	VAEShapes       = NewVAEShapes(4)
	EmbeddingShapes = Shapes{"emb_params": {2, 768}}
)

// NewVAEShapes returns the shapes of a VAE with channelCount latent channels.
func NewVAEShapes(channelCount int) Shapes {
	return Shapes{"decoder.conv_in.weight": {8, channelCount, 3, 3}, "decoder.up.0.block.0.norm1.bias": {8}}
}

// NewCLIPShapes returns the shapes of a CLIP text encoder.
func NewCLIPShapes(hiddenSize int) Shapes {
	return Shapes{"text_model.embeddings.token_embedding.weight": {1, hiddenSize}}
}

// NewT5Shapes returns the shapes of a T5 text encoder.
func NewT5Shapes(hiddenSize int) Shapes {
	return Shapes{"encoder.block.0.layer.0.SelfAttention.q.weight": {1, hiddenSize}}
}

// NewQwen3Shapes returns the shapes of a Qwen3 text encoder.
func NewQwen3Shapes(hiddenSize int) Shapes {
	return Shapes{
		"model.layers.0.self_attn.q_proj.weight": {1, hiddenSize},
		"model.layers.0.self_attn.q_norm.weight": {1},
	}
}

// SetTempHome gives the test its own EDDY_HOME and Hugging Face cache, both empty, and sets HF_HUB_OFFLINE.
func SetTempHome(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "1")
}

// EncodeSafetensors returns a file of zero tensors with these shapes. metadata alternates keys and values.
func EncodeSafetensors(shapes Shapes, metadata ...string) string {
	header, dataByteCount := encodeHeader(shapes, metadata)
	return header + string(make([]byte, dataByteCount))
}

// encodeHeader returns the bytes that precede the tensors, and the size of the tensors.
func encodeHeader(shapes Shapes, metadata []string) (_ string, dataByteCount int) {
	metadataByKey := map[string]string{}
	for i := 0; i < len(metadata); i += 2 {
		metadataByKey[metadata[i]] = metadata[i+1]
	}
	fields := map[string]any{"__metadata__": metadataByKey}
	offset := 0
	for name, shape := range shapes {
		byteCount := 2 // per float16 element
		for _, dim := range shape {
			byteCount *= dim
		}
		fields[name] = map[string]any{"dtype": "F16", "shape": shape, "data_offsets": []int{offset, offset + byteCount}}
		offset += byteCount
	}
	header, _ := json.Marshal(fields)
	headerSize := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	return string(headerSize) + string(header), offset
}

// WriteFile writes content to the file name under directory, and returns its path.
func WriteFile(t *testing.T, directory, name, content string) string {
	t.Helper()
	path := filepath.Join(directory, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// WriteSafetensors is WriteFile for a safetensors file.
func WriteSafetensors(t *testing.T, directory, name string, shapes Shapes, metadata ...string) string {
	t.Helper()
	return WriteFile(t, directory, name, EncodeSafetensors(shapes, metadata...))
}

// WriteSparseSafetensors is WriteSafetensors for large tensors, whose zeros take no disk space.
func WriteSparseSafetensors(t *testing.T, directory, name string, shapes Shapes) string {
	t.Helper()
	header, dataByteCount := encodeHeader(shapes, nil)
	path := WriteFile(t, directory, name, header)
	if err := os.Truncate(path, int64(len(header)+dataByteCount)); err != nil {
		t.Fatal(err)
	}
	return path
}
