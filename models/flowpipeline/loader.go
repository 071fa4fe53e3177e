package flowpipeline

import (
	"fmt"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/fsutil"
	"eddy/models/autoencoder"
	"eddy/models/diffusers"
	"eddy/models/family"
	"eddy/models/modelconfig"
	"eddy/models/runner"
	"eddy/models/scheduler"
	"eddy/models/textencoder"
)

// A pipelineSource holds the configs and the files from which a Model is built.
type pipelineSource[C TransformerConfig] struct {
	transformerConfig C
	variantHint       string
	schedulerConfig   scheduler.FlowMatchConfig
	modelConfig       modelconfig.Config
	transformer, vae  textencoder.ComponentFiles
	textEncoders      []textencoder.ComponentFiles // may lack the last, if it is optional
	description       string                       // for ReferenceSpec.DetectSupport
}

// BuildLayout returns the subdirectories that LoadDirectory reads.
func (s Spec[C]) BuildLayout() diffusers.Layout {
	layout := diffusers.Layout{"transformer"}
	for _, baseName := range []string{"text_encoder", "tokenizer"} {
		for i := range s.TextEncoderSpecs {
			layout = append(layout, diffusers.FormatComponentName(baseName, i))
		}
	}
	return append(layout, "vae", "scheduler")
}

// LoadDirectory loads a diffusers directory.
func (s Spec[C]) LoadDirectory(directory fsutil.Directory, options family.LoadOptions) (engine.Model, error) {
	source, err := s.readConfigs(directory)
	if err != nil {
		return nil, err
	}
	var index struct {
		IsDistilled bool   `json:"is_distilled"`
		ClassName   string `json:"_class_name"`
	}
	if err := directory.ReadJSON(diffusers.IndexFileName, &index); err != nil {
		return nil, err
	}
	source.description = options.Name + " " + index.ClassName
	source.variantHint = options.Name
	if s.FormatVariantHint != nil {
		source.variantHint = s.FormatVariantHint(DirectoryMetadata{
			Name:            options.Name,
			IsDistilled:     index.IsDistilled,
			SchedulerConfig: source.schedulerConfig,
		})
	}
	source.modelConfig = s.newDefaultModelConfig(source.transformerConfig, source.variantHint)
	if err := source.modelConfig.ReadFile(directory, modelconfig.FileName); err != nil {
		return nil, err
	}
	if err := source.openWeights(); err != nil {
		return nil, err
	}
	return s.buildModel(source, options.NewModelInfo(), options)
}

// readConfigs reads the configs in a diffusers directory, and no weights.
func (s Spec[C]) readConfigs(directory fsutil.Directory) (source pipelineSource[C], err error) {
	source.transformer.ConfigDirectory = directory.Sub("transformer")
	source.vae.ConfigDirectory = directory.Sub("vae")
	for i, encoderSpec := range s.TextEncoderSpecs {
		name := diffusers.FormatComponentName("text_encoder", i)
		if encoderSpec.IsOptional && !directory.HasEntry(name) {
			continue
		}
		source.textEncoders = append(source.textEncoders, textencoder.ComponentFiles{
			ConfigDirectory:    directory.Sub(name),
			TokenizerDirectory: directory.Sub(diffusers.FormatComponentName("tokenizer", i)),
		})
	}
	defaults := s.DefaultTransformerConfig()
	if source.transformerConfig, err = diffusers.ReadConfig(source.transformer.ConfigDirectory, defaults); err != nil {
		return source, err
	}
	if source.transformerConfig.HasImageInput() {
		return source, newImageConditioningError(directory.Name)
	}
	source.schedulerConfig, err = scheduler.LoadFlowMatchConfig(directory.Sub("scheduler"))
	return source, err
}

func newImageConditioningError(modelName string) error {
	return fmt.Errorf("%s takes an image beside the noise, as inpainting and depth models do; "+
		"choose the base version of the model", modelName)
}

// openWeights opens the weights in each component's config directory.
func (p *pipelineSource[C]) openWeights() error {
	if err := p.transformer.OpenWeights(diffusers.WeightsBaseName); err != nil {
		return err
	}
	if err := p.vae.OpenWeights(diffusers.WeightsBaseName); err != nil {
		return err
	}
	for i := range p.textEncoders {
		if err := p.textEncoders[i].OpenWeights(diffusers.TransformersBaseName); err != nil {
			return err
		}
	}
	return nil
}

func (s Spec[C]) buildModel(
	source pipelineSource[C], info engine.ModelInfo, options family.LoadOptions,
) (engine.Model, error) {
	config := source.transformerConfig
	transformer, contextEncoder, err := loadTransformer(config, source.transformer.Source, options.Device)
	if err != nil {
		return nil, err
	}
	textEncoders, err := s.loadTextEncoders(source, options.Device)
	if err != nil {
		return nil, err
	}
	vae, err := s.loadVAE(source.vae, options.Device)
	if err != nil {
		return nil, err
	}
	model := &Model{
		Autoencoder:            vae,
		Traits:                 s.Traits,
		TextEncoders:           textEncoders,
		Transformer:            transformer,
		ContextEncoder:         contextEncoder,
		TransformerConfig:      config,
		MaxBatchSize:           1, // one image saturates the device, so a larger batch would only use more memory
		ModelInfo:              info,
		schedulerConfig:        source.schedulerConfig,
		distilledGuidanceScale: source.modelConfig.Defaults.DistilledGuidanceScale,
		device:                 options.Device,
		locator:                options.Locator,
	}
	if err := model.validateComponents(); err != nil {
		return nil, err
	}
	model.initModelInfo(source.modelConfig)
	model.initReferenceSupport(source.description, source.modelConfig.AcceptsReferences)
	if model.ModelInfo.IsSmall() && !config.DescribeInputs().HasVariableTokenCount {
		model.MaxBatchSize = 2
	}
	if s.AdaptScheduler != nil {
		model.schedulerConfig = s.AdaptScheduler(model.schedulerConfig, strings.ToLower(source.variantHint))
	}
	if s.DescribeTrainingLimitation != nil {
		model.trainingLimitation = s.DescribeTrainingLimitation(strings.ToLower(source.variantHint))
	}
	return model, nil
}

func (s Spec[C]) loadTextEncoders(source pipelineSource[C], dev *device.Device) (textencoder.Group, error) {
	group := textencoder.Group{
		SequenceLength: source.modelConfig.TextTokenCount,
		HiddenSize:     source.transformerConfig.DescribeInputs().TextDim,
	}
	for i, files := range source.textEncoders {
		encoder, err := s.TextEncoderSpecs[i].Load(files, group.SequenceLength, dev)
		if err != nil {
			return group, err
		}
		group.Encoders = append(group.Encoders, encoder)
	}
	return group, nil
}

func (s Spec[C]) loadVAE(files textencoder.ComponentFiles, dev *device.Device) (autoencoder.Autoencoder, error) {
	if files.ConfigDirectory.FS == nil {
		return autoencoder.New(s.DefaultVAEConfig, files.Source, dev)
	}
	config, err := autoencoder.ReadConfig(files.ConfigDirectory)
	if err != nil {
		return autoencoder.Autoencoder{}, err
	}
	return autoencoder.New(config, files.Source, dev)
}

// validateComponents rejects components whose dimensions do not match.
func (m *Model) validateComponents() error {
	encoders := m.TextEncoders.Encoders
	if m.ConcatenatesCLIPStates && encoders[0].SequenceLength != encoders[1].SequenceLength {
		return fmt.Errorf("the CLIPs of %s read %d and %d tokens, which must be the same; use the published ones",
			m.ModelInfo.Name, encoders[0].SequenceLength, encoders[1].SequenceLength)
	}
	inputs := m.TransformerConfig.DescribeInputs()
	pooledDim, textDim := m.TextEncoders.ComputeOutputDims()
	expected := []int{inputs.PooledDim, inputs.TextDim, m.TransformerConfig.LatentChannels()}
	actual := []int{pooledDim, textDim, m.LatentChannels()}
	if !slices.Equal(expected, actual) {
		return fmt.Errorf("the components of %s do not belong together: its transformer takes a pooled prompt, "+
			"a text and a latent of widths %v, not %v; download the model again", m.ModelInfo.Name, expected, actual)
	}
	return nil
}

// initModelInfo sets the fields of ModelInfo that depend on the networks and on config.
func (m *Model) initModelInfo(config modelconfig.Config) {
	info := &m.ModelInfo
	config.UpdateModelInfo(info)
	info.Family = m.FamilyName
	info.LatentChannels = m.LatentChannels()
	info.VAEScaleFactor = m.VAEConfig.SpatialCompressionRatio()
	info.SizeMultiple = info.VAEScaleFactor * m.TransformerConfig.PatchSize()
	info.ParameterCount = runner.CountParameters(m.listNetworks())
	info.OptionalSettings = []string{"lora", "vae", "weights"}
	if m.TransformerConfig.DescribeInputs().HasGuidance {
		info.OptionalSettings = append(info.OptionalSettings, "distilled")
	}
}
