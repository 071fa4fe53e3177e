package flowpipeline

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/weights"
	"eddy/models/checkpoint"
	"eddy/models/components"
	"eddy/models/family"
	"eddy/models/locator"
	"eddy/models/textencoder"
)

// The key prefixes of the components that a checkpoint bundles with its transformer.
const (
	BundledEncodersPrefix = "text_encoders."
	BundledVAEPrefix      = "vae."
)

// LoadCheckpoint loads a single-file checkpoint.
func (s Spec[C]) LoadCheckpoint(file checkpoint.Checkpoint, options family.LoadOptions) (engine.Model, error) {
	info := options.NewModelInfo()
	transformer := SelectTransformer(file)
	source, err := s.readCheckpointConfigs(file, transformer)
	if err != nil {
		return nil, err
	}
	source.transformer.Source = source.transformerConfig.MapWeightKeys(transformer)
	source.vae.Source = file.SelectPrefix(checkpoint.VAEPrefix, BundledVAEPrefix)
	for i := range source.textEncoders {
		prefix := BundledEncodersPrefix + s.TextEncoderSpecs[i].BundleName + ".transformer."
		source.textEncoders[i].Source = file.SelectPrefix(prefix)
	}
	source.description = describeCheckpoint(file)
	source.variantHint = file.BaseName
	source.modelConfig = s.newDefaultModelConfig(source.transformerConfig, source.variantHint)
	if err := source.modelConfig.ReadFile(file.Directory, file.ConfigFileName()); err != nil {
		return nil, err
	}
	info.ComputeDigest = file.NewDigestFunc(
		source.transformerConfig, source.schedulerConfig, source.modelConfig.TextTokenCount)
	if err := s.resolveComponents(&source, file, &info, options.Locator); err != nil {
		return nil, err
	}
	return s.buildModel(source, info, options)
}

// SelectTransformer returns the tensors under the denoiser's prefix, or else all that belong to no other component.
func SelectTransformer(file checkpoint.Checkpoint) weights.Source {
	if file.HasPrefix(checkpoint.DenoiserPrefix) {
		return file.SelectPrefix(checkpoint.DenoiserPrefix)
	}
	otherPrefixes := []string{BundledEncodersPrefix, BundledVAEPrefix, checkpoint.VAEPrefix}
	return weights.RenameTensors(file.File, func(name string) string {
		if slices.ContainsFunc(otherPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return ""
		}
		return name
	})
}

// readCheckpointConfigs reads the config directory that the model config names. Without one, it infers the
// transformer's config from its tensor shapes, and uses the default configs of the other components.
func (s Spec[C]) readCheckpointConfigs(
	file checkpoint.Checkpoint, transformer weights.Source,
) (pipelineSource[C], error) {
	configDirectory, err := file.FindConfigDirectory()
	if err != nil {
		return pipelineSource[C]{}, err
	}
	if configDirectory.FS != nil {
		return s.readConfigs(configDirectory)
	}
	source := pipelineSource[C]{
		transformerConfig: s.InferTransformerConfig(s.DefaultTransformerConfig(), transformer),
		schedulerConfig:   s.DefaultSchedulerConfig,
		textEncoders:      make([]textencoder.ComponentFiles, len(s.TextEncoderSpecs)),
	}
	if source.transformerConfig.HasImageInput() {
		return source, newImageConditioningError(file.Name())
	}
	if s.ConfigureCheckpoint == nil {
		return source, nil
	}
	err = s.ConfigureCheckpoint(file.Name(), source.transformerConfig, &source.schedulerConfig)
	return source, err
}

// resolveComponents finds the components that file lacks among the installed files. A checkpoint that bundles text
// encoders but omits the optional one is meant to run without it.
func (s Spec[C]) resolveComponents(
	source *pipelineSource[C], file checkpoint.Checkpoint, info *engine.ModelInfo, fileLocator locator.Locator,
) error {
	var requirements []components.Requirement
	for i := range source.textEncoders {
		requirements = append(requirements, components.Requirement{
			Source:       s.TextEncoderSpecs[i].Source,
			ChannelCount: s.inferEncoderHiddenSize(i, source),
			Destination:  &source.textEncoders[i].Source,
		})
	}
	last := len(requirements) - 1
	if s.TextEncoderSpecs[last].IsOptional && len(source.textEncoders[last].Shapes()) == 0 {
		isResolved := false
		if !file.HasPrefix(BundledEncodersPrefix) {
			isResolved = resolveOptionalComponent(fileLocator, file.Name(), info, requirements[last])
		}
		if !isResolved {
			source.textEncoders = source.textEncoders[:last]
			info.Warnings = append(info.Warnings,
				"Prompts are read without T5, which follows long ones and lettering better.")
		}
		requirements = requirements[:last]
	}
	requirements = append(requirements, components.Requirement{
		Source:       s.VAESource,
		ChannelCount: source.transformerConfig.LatentChannels() / (s.VAEPatchSize * s.VAEPatchSize),
		Destination:  &source.vae.Source,
	})
	return components.Resolve(fileLocator, file.Name(), info, requirements...)
}

// resolveOptionalComponent reports whether it satisfied requirement. It adds a warning for each unreadable candidate.
func resolveOptionalComponent(
	fileLocator locator.Locator, modelPath string, info *engine.ModelInfo, requirement components.Requirement,
) bool {
	err := components.Resolve(fileLocator, modelPath, info, requirement)
	if missing, ok := errors.AsType[components.MissingComponentsError](err); ok {
		info.Warnings = append(info.Warnings, missing.UnreadableFileErrors...)
	}
	return err == nil
}

// inferEncoderHiddenSize returns the hidden size of the text encoder at index.
func (s Spec[C]) inferEncoderHiddenSize(index int, source *pipelineSource[C]) int {
	encoderSpec := s.TextEncoderSpecs[index]
	if encoderSpec.InferHiddenSize != nil {
		return encoderSpec.InferHiddenSize(source.transformerConfig.DescribeInputs().TextDim)
	}
	var config struct {
		HiddenSize int `json:"hidden_size"`
		DModel     int `json:"d_model"`
	}
	// Loading the encoder reports an invalid config.
	config, _ = textencoder.ReadConfigOrDefault(source.textEncoders[index], config, config)
	return cmp.Or(config.HiddenSize, config.DModel, encoderSpec.Source.ChannelCount)
}
