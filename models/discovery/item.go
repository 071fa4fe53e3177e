// Package discovery finds and identifies the models, LoRAs, VAEs and embeddings on this computer.
package discovery

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"eddy/engine/fsutil"
	"eddy/engine/weights"
)

// A Kind is the type of an item.
type Kind string

// The kinds. Eddy loads the first five, and identifies the others only to name them in messages.
const (
	Model       Kind = "model"
	LoRA        Kind = "lora"
	VAE         Kind = "vae"
	Embedding   Kind = "embedding"
	TextEncoder Kind = "text encoder"
	Denoiser    Kind = "denoiser"
	ControlNet  Kind = "controlnet"

	unknownKind Kind = ""
)

// DisplayName returns the kind as it is spelled in a sentence.
func (k Kind) DisplayName() string {
	switch k {
	case LoRA:
		return "LoRA"
	case VAE:
		return "VAE"
	case ControlNet:
		return "ControlNet"
	}
	return string(k)
}

// FormatWithArticle returns the display name with its indefinite article.
func (k Kind) FormatWithArticle() string {
	if k == Embedding {
		return "an " + k.DisplayName()
	}
	return "a " + k.DisplayName()
}

// ONNX is the family of a model in a single ONNX file, whatever its architecture.
const ONNX = "ONNX network"

// The diffusers classes of VAEs, which are their families.
const (
	AutoencoderKL          = "AutoencoderKL"
	AutoencoderKLFlux2     = "AutoencoderKLFlux2"
	AutoencoderKLQwenImage = "AutoencoderKLQwenImage"
	AutoencoderTiny        = "AutoencoderTiny"
)

// An Item is an identified file or directory.
type Item struct {
	Path      string `json:"path"`
	Name      string `json:"name"`
	Kind      Kind   `json:"kind"`
	Family    string `json:"family"` // empty if unknown; the architecture of a VAE or a text encoder
	SizeBytes int64  `json:"bytes"`
	LoRAType  string `json:"variety,omitempty"` // such as "LoHa"; empty for a standard LoRA
	Alias     string `json:"alias,omitempty"`   // a LoRA's ss_output_name, which A1111 writes into prompts
}

// DescribeKind returns the kind and the family for use in a sentence, such as "a LoRA (SDXL)".
func (i Item) DescribeKind() string {
	if i.Family == "" {
		return i.Kind.FormatWithArticle()
	}
	return fmt.Sprintf("%s (%s)", i.Kind.FormatWithArticle(), i.Family)
}

// IdentifyItem identifies the file or directory at path by its tensors, header and configs.
// If it is not an item, the error describes its content.
func (s Scanner) IdentifyItem(path string) (Item, error) {
	return s.identifyPath(fsutil.NewOSDirectory(path).Name, s.classifyHeader)
}

// A detection is the result of examining a header or a config. Kind is empty if the tensors are not recognized.
type detection struct {
	Kind     Kind
	Family   string
	LoRAType string `json:",omitempty"`
	Alias    string `json:",omitempty"`
}

// A headerClassifier classifies a safetensors or PyTorch file.
type headerClassifier func(path string, info os.FileInfo) (detection, error)

func (s Scanner) classifyHeader(path string, _ os.FileInfo) (detection, error) {
	file, err := weights.OpenPath(path)
	if err != nil {
		return detection{}, err
	}
	return s.classifyTensors(file.Shapes(), file.Metadata), nil
}

// identifyPath sets the Path, Name and SizeBytes of the item even if it returns an error.
func (s Scanner) identifyPath(path string, classifyHeader headerClassifier) (Item, error) {
	if slices.Contains([]string{modelIndexFileName, configFileName, adapterConfigFileName}, filepath.Base(path)) {
		path = filepath.Dir(path)
	}
	info, err := os.Stat(path)
	if err != nil {
		err = fmt.Errorf("cannot open %s: %w", path, fsutil.UnwrapPathError(err))
		return Item{Path: path, Name: DeriveItemName(path)}, err
	}
	if info.IsDir() {
		return s.identifyDirectory(path, classifyHeader)
	}
	detected, err := detectFile(path, info, classifyHeader)
	return Item{
		Path:      path,
		Name:      DeriveItemName(path),
		Kind:      detected.Kind,
		Family:    detected.Family,
		SizeBytes: info.Size(),
		LoRAType:  detected.LoRAType,
		Alias:     detected.Alias,
	}, err
}

func detectFile(path string, info os.FileInfo, classifyHeader headerClassifier) (detection, error) {
	if getWeightsExtension(path) == onnxExtension {
		return detectONNXModel(path)
	}
	detected, err := classifyHeader(path, info)
	if err == nil && detected.Kind == unknownKind {
		err = fmt.Errorf("%s contains tensors of no model, LoRA, VAE or embedding that Eddy knows", path)
	}
	return detected, err
}

func detectONNXModel(path string) (detection, error) {
	configPath := trimWeightsExtension(path) + onnxConfigSuffix
	if !pathExists(configPath) {
		return detection{}, fmt.Errorf("%s is an ONNX network; describe it in %s beside it, as Eddy's manual shows",
			path, filepath.Base(configPath))
	}
	return detection{Kind: Model, Family: ONNX}, nil
}
