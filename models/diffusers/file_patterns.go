package diffusers

import (
	"errors"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"eddy/engine/weights"
)

// Patterns for the base names of files.
var (
	// ONNXExportPattern matches the graph and the external data of a component that Optimum exported.
	ONNXExportPattern = regexp.MustCompile(`^(model\.onnx([._]data.*)?|weights\.pb)$`)
	// PicklePattern matches the extensions of PyTorch files.
	PicklePattern = regexp.MustCompile(`(?i)\.(ckpt|pt|pth|bin)$`)
	// SafetensorsPattern matches the extensions of safetensors files.
	SafetensorsPattern = regexp.MustCompile(`(?i)\.(safetensors|sft)$`)
	// NetworkFilePattern matches the safetensors files that diffusers and transformers save.
	NetworkFilePattern = regexp.MustCompile(`^(diffusion_pytorch_)?model([.-][^/]*)?\.safetensors$`)

	configFilePattern     = regexp.MustCompile(`^([^.]+\.json|merges\.txt|chat_template\.jinja)$`)
	defaultVariantPattern = regexp.MustCompile(`^[^.]+\.safetensors(\.index\.json)?$`)
	fp16VariantPattern    = regexp.MustCompile(`\.fp16.*\.safetensors$|\.safetensors\.index\.fp16\.json$`)
	pytorchWeightsPattern = regexp.MustCompile(`^(diffusion_)?pytorch_model.*\.bin(\.index.*\.json)?$`)
	standardNamePattern   = regexp.MustCompile(`^(diffusion_pytorch_)?model[.-].*(safetensors|json)$`)
)

// ErrOnlyPickles reports a model without safetensors weights. Its text follows the model's name.
var ErrOnlyPickles = errors.New("has no safetensors weights, and Eddy downloads no pickles; " +
	"download it yourself and give its path")

// IsTensorFile reports whether name has the extension of a safetensors, GGUF or PyTorch file.
func IsTensorFile(name string) bool {
	return SafetensorsPattern.MatchString(name) || weights.IsGGUFPath(name) || weights.IsPyTorchPath(name)
}

// FilterFiles returns a new slice of the files for which matches is true.
func FilterFiles(files []string, matches func(file string) bool) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !matches(file) })
}

// matchFiles returns the files directly in directory whose base names match pattern.
func matchFiles(files []string, directory string, pattern *regexp.Regexp) []string {
	return FilterFiles(files, func(file string) bool {
		return path.Dir(file) == directory && pattern.MatchString(path.Base(file))
	})
}

// PreferFP16Variant omits the float32 weights of each directory that has an fp16 variant, unless they are cached.
func PreferFP16Variant(files []string, isCached func(file string) bool) []string {
	for _, fp16File := range FilterFiles(files, fp16VariantPattern.MatchString) {
		float32Files := matchFiles(files, path.Dir(fp16File), defaultVariantPattern)
		if !slices.ContainsFunc(float32Files, isCached) {
			files = FilterFiles(files, func(file string) bool { return !slices.Contains(float32Files, file) })
		}
	}
	return files
}

// IsONNXFile reports whether file has the extension .onnx, in any case.
func IsONNXFile(file string) bool { return strings.EqualFold(filepath.Ext(file), ".onnx") }
