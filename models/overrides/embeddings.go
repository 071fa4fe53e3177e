package overrides

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/contenthash"
	"eddy/models/discovery"
	"eddy/models/prompt"
	"eddy/models/runner"
	"eddy/models/textencoder"
)

// AddEmbeddings adds the textual inversion embeddings that the prompts name to encoders (Gal et al. 2023). Call it
// after ApplyLoRAs, which collects the bundled ones. One that is requested as embedding:NAME must be usable. An
// unusable bare name is tokenized as text, with a warning, since it may have been meant as text.
func (b *Builder) AddEmbeddings(encoders textencoder.CLIPPromptEncoders) error {
	for i := range encoders {
		encoders[i].Embeddings = map[string]tensor.Tensor{}
	}
	installedPaths := b.locator.ListPathsByName(discovery.Embedding)
	maps.DeleteFunc(installedPaths, func(name, _ string) bool { return b.findBundledEmbedding(name) != nil })
	names := slices.AppendSeq(slices.Collect(maps.Keys(installedPaths)), maps.Keys(b.bundledEmbeddings))
	slices.Sort(names)
	for _, setting := range []struct{ key, text string }{
		{key: "prompt", text: request.StripLoRATags(b.Prompt)},
		{key: "negative", text: b.NegativePrompt},
	} {
		for _, name := range prompt.ListExplicitEmbeddings(setting.text) {
			if err := b.addEmbedding(encoders, name, ""); err != nil {
				return request.NewSettingError(setting.key, err)
			}
		}
		lowerText := strings.ToLower(setting.text)
		for _, name := range names {
			if !strings.Contains(lowerText, strings.ToLower(name)) || !prompt.ReferencesEmbedding(setting.text, name) {
				continue
			}
			if err := b.addEmbedding(encoders, name, installedPaths[name]); err != nil {
				b.addWarning("%q is read as plain text: %v.", name, err)
			}
		}
	}
	return nil
}

// registerBundledEmbeddings adds the embeddings of one LoRA. Of several with one name, the first LoRA's is used.
func (b *Builder) registerBundledEmbeddings(embeddings map[string]weights.Source) {
	if b.bundledEmbeddings == nil {
		b.bundledEmbeddings = map[string]weights.Source{}
	}
	for _, name := range slices.Sorted(maps.Keys(embeddings)) {
		if first := b.findBundledEmbedding(name); first == nil {
			b.bundledEmbeddings[strings.ToLower(name)] = embeddings[name]
		} else if first.Name() != embeddings[name].Name() {
			b.addWarning("Several LoRAs bundle an embedding called %.100q. Eddy uses that of %s.", name, first.Name())
		}
	}
}

func (b *Builder) findBundledEmbedding(name string) weights.Source {
	return b.bundledEmbeddings[strings.ToLower(name)]
}

// ReportUnusedEmbeddings warns about bundled embeddings, for a family that takes no embeddings.
func (b *Builder) ReportUnusedEmbeddings() {
	if names := slices.Sorted(maps.Keys(b.bundledEmbeddings)); len(names) > 0 {
		b.addWarning("Skipped the bundled embeddings %s, since Eddy supports no embeddings for %s.",
			runner.SummarizeNames(names), b.info.Family)
	}
}

// openEmbedding prefers a bundled embedding, since its LoRA was trained with it. It looks name up if path is empty.
func (b *Builder) openEmbedding(name, path string) (_ weights.Source, err error) {
	if bundled := b.findBundledEmbedding(name); bundled != nil {
		return bundled, nil
	}
	if path == "" {
		if path, err = b.locator.FindPath(discovery.Embedding, name); err != nil {
			return nil, err
		}
	}
	return weights.OpenPath(path)
}

func (b *Builder) addEmbedding(encoders textencoder.CLIPPromptEncoders, name, path string) error {
	file, err := b.openEmbedding(name, path)
	if err != nil {
		return err
	}
	if b.info.ExternalONNX {
		return fmt.Errorf("%s is an ONNX model, which takes no embeddings; use the model's safetensors for those",
			b.info.Name)
	}
	keys := SelectEmbeddingKeys(file.Shapes(), encoders)
	if keys == nil {
		return fmt.Errorf("%s is an embedding for another family; choose one for %s", file.Name(), b.info.Family)
	}
	embeddings := make([]tensor.Tensor, len(keys))
	for i, key := range keys {
		if embeddings[i], err = file.Read(key); err != nil {
			return err
		}
		if !embeddings[i].IsFinite() {
			return fmt.Errorf("%s holds NaN or infinite values; download it again", file.Name())
		}
	}
	for i, encoder := range encoders {
		data := embeddings[i].Data
		hiddenSize := encoder.Config.HiddenSize
		encoder.Embeddings[name] = tensor.Tensor{Shape: []int{len(data) / hiddenSize, hiddenSize}, Data: data}
	}
	b.embeddingSources = append(b.embeddingSources, file)
	b.registerEmbeddingHasher(name, file.Name())
	return nil
}

// registerEmbeddingHasher skips a bundled embedding, which the hash of its LoRA covers.
func (b *Builder) registerEmbeddingHasher(name, path string) {
	hashers := b.info.Hashers.Embeddings
	isRegistered := slices.ContainsFunc(hashers, func(other engine.NamedHasher) bool { return other.Name == name })
	if isRegistered || b.findBundledEmbedding(name) != nil {
		return
	}
	hasher := contenthash.EmbeddingFormat.NewHasher(path, b.locator.ReadLayout)
	b.info.Hashers.Embeddings = append(slices.Clip(hashers), engine.NamedHasher{Name: name, Hasher: hasher})
}

// SelectEmbeddingKeys returns the key of each encoder's tensor in an embedding file. It returns nil unless all tensors
// have the same number of vectors, each of its encoder's hidden size.
func SelectEmbeddingKeys(shapes map[string][]int, encoders textencoder.CLIPPromptEncoders) []string {
	keys := slices.Collect(maps.Keys(shapes))
	if len(encoders) == 2 {
		keys = []string{"clip_l", "clip_g"}
	} else if slices.Contains(keys, "emb_params") {
		keys = []string{"emb_params"}
	}
	if len(keys) != len(encoders) {
		return nil
	}
	countVectors := func(i int) int { return tensor.CountElements(shapes[keys[i]]) / encoders[i].Config.HiddenSize }
	for i, encoder := range encoders {
		shape := shapes[keys[i]]
		hasHiddenSize := len(shape) > 0 && shape[len(shape)-1] == encoder.Config.HiddenSize
		if !hasHiddenSize || countVectors(i) == 0 || countVectors(i) != countVectors(0) {
			return nil
		}
	}
	return keys
}
