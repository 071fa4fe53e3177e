package trainable

import (
	"maps"
	"path"
	"path/filepath"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/diffusers"
	"eddy/models/modelconfig"
)

// SerializeLoRA encodes parameters as a safetensors file with the keys that diffusers and ComfyUI read. The LoRA's
// alpha equals its rank.
func (m Model) SerializeLoRA(parameters map[string]tensor.Tensor, header map[string]string) fsutil.WriteFunc {
	tensors := map[string]tensor.Tensor{}
	for name, matrix := range parameters {
		if !m.UsesKohyaKeys {
			tensors[m.DenoiserDirectory+"."+name] = matrix
			continue
		}
		layer, isDown := strings.CutSuffix(name, graph.LoRADownSuffix)
		layer = strings.TrimSuffix(layer, graph.LoRAUpSuffix)
		prefix := "lora_unet_" + strings.ReplaceAll(layer, ".", "_")
		if isDown {
			tensors[prefix+".lora_down.weight"] = matrix
			tensors[prefix+".alpha"] = tensor.Full(float64(matrix.Shape[0]))
		} else {
			tensors[prefix+".lora_up.weight"] = matrix
		}
	}
	return weights.EncodeSafetensors(tensors, header)
}

// SavePipeline copies the model's diffusers directory to outputDirectory, with parameters as the denoiser's weights.
func (m Model) SavePipeline(outputDirectory string, parameters map[string]tensor.Tensor) error {
	source := m.Info().Directory
	denoiserDirectory := m.DenoiserDirectory
	if !source.HasEntry(denoiserDirectory) {
		denoiserDirectory = "."
	}
	layout, err := m.ReadLayout(source)
	if err != nil {
		return err
	}
	names, err := layout.ListFiles(source)
	if err != nil {
		return err
	}
	tensors, err := m.mergeFrozenWeights(parameters)
	if err != nil {
		return err
	}
	weightsPath := path.Join(denoiserDirectory, diffusers.WeightsBaseName+".safetensors")
	contents := map[string]fsutil.WriteFunc{
		weightsPath: weights.EncodeSafetensors(tensors, map[string]string{"format": "pt"}),
	}
	for _, name := range names {
		if path.Dir(name) != denoiserDirectory || !strings.Contains(name, ".safetensors") {
			contents[stripFP16Variant(name)] = source.NewCopyWriteFunc(name)
		}
	}
	if m.Info().ReferenceFormat.MaxCount > 0 { // detection depends on the model's name, which the copy does not have
		contents[modelconfig.FileName], err = modelconfig.EncodeWithReferenceSupport(source)
		if err != nil {
			return err
		}
	}
	return WriteDirectory(outputDirectory, contents)
}

// mergeFrozenWeights returns all the tensors of the denoiser's weights file.
func (m Model) mergeFrozenWeights(parameters map[string]tensor.Tensor) (map[string]tensor.Tensor, error) {
	if m.FrozenWeights == nil {
		return parameters, nil
	}
	tensors, err := weights.ReadAll(m.FrozenWeights)
	if err != nil {
		return nil, err
	}
	maps.Copy(tensors, parameters)
	return tensors, nil
}

// stripFP16Variant renames an fp16 file so that diffusers loads it beside float32 files. A shard keeps its name, which
// its index lists.
func stripFP16Variant(name string) string {
	return strings.NewReplacer(".fp16.safetensors", ".safetensors", ".index.fp16.json", ".index.json").Replace(name)
}

// WriteDirectory atomically creates directory with the files in contents, whose keys are relative paths.
func WriteDirectory(directory string, contents map[string]fsutil.WriteFunc) error {
	return fsutil.WriteDirectoryAtomic(directory, func(stagingDirectory string) error {
		for name, write := range contents {
			if err := fsutil.WriteFileAtomic(filepath.Join(stagingDirectory, name), write); err != nil {
				return err
			}
		}
		return nil
	})
}
