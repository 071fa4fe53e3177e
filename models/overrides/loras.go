package overrides

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/engine/weights"
	"eddy/models/contenthash"
	"eddy/models/discovery"
	"eddy/models/lora"
	"eddy/models/runner"
)

// A LoRATarget is a network that LoRAs may change, with the mapping of their keys to its layers.
type LoRATarget struct {
	Network   *runner.Runner
	NewTarget func(weights.Source) *lora.Target
	// EncodesPrompts marks a part of the denoiser whose output is cached with the text encoders' output.
	EncodesPrompts bool
}

// NewDenoiserTarget returns the target of a denoiser. keyMappers map diffusers' keys to original checkpoint keys.
func NewDenoiserTarget(network *runner.Runner, keyMappers ...func(string) string) LoRATarget {
	newTarget := func(source weights.Source) *lora.Target { return lora.NewDenoiserTarget(source, keyMappers...) }
	return LoRATarget{Network: network, NewTarget: newTarget}
}

// NewTextEncoderTarget returns the target of the text encoder with this number, counted from 1.
func NewTextEncoderTarget(network *runner.Runner, number int) LoRATarget {
	newTarget := func(source weights.Source) *lora.Target { return lora.NewTextEncoderTarget(source, number) }
	return LoRATarget{Network: network, NewTarget: newTarget}
}

// ApplyLoRAs replaces each network that the request's LoRAs change with a copy that has their weight deltas.
func (b *Builder) ApplyLoRAs(networks ...LoRATarget) error {
	loras, err := b.ListLoRAs()
	if len(loras) == 0 || err != nil {
		return err
	}
	var targets []*lora.Target
	for _, network := range networks {
		targets = append(targets, network.NewTarget(runner.AsNetwork(*network.Network).Source()))
	}
	targets = append(targets, b.AbsentTargets...)
	for _, requested := range loras {
		if err := b.applyLoRA(requested, targets); err != nil {
			return request.NewSettingError(b.findSettingKey(requested), err)
		}
	}
	for i, network := range networks {
		b.applyWeightDeltas(network, targets[i])
	}
	return nil
}

func (b *Builder) applyWeightDeltas(network LoRATarget, target *lora.Target) {
	if len(target.WeightDeltas) == 0 {
		return
	}
	patched := runner.AsNetwork(*network.Network).WithWeightDeltas(target.WeightDeltas)
	*network.Network = patched
	if target.IsTextEncoder || network.EncodesPrompts {
		b.textEncoderSources = append(b.textEncoderSources, patched.Source())
	} else {
		b.imageSources = append(b.imageSources, patched.Source())
	}
}

// findSettingKey returns the key of the setting that requests a LoRA.
func (b *Builder) findSettingKey(requested request.LoRA) string {
	if strings.Contains(b.LoRAs, requested.Name) {
		return "lora"
	}
	return "prompt"
}

func (b *Builder) applyLoRA(requested request.LoRA, targets []*lora.Target) error {
	item, err := b.locator.ResolveItem(discovery.LoRA, requested.Name)
	if err != nil {
		return err
	}
	file, err := lora.Open(item.Path)
	if err != nil {
		return err
	}
	applicable, skipped := file.DropAbsentLayers(item.Family == b.info.Family, targets...)
	previousDeltaCount := countWeightDeltas(targets)
	if err := applicable.Apply(requested.TextEncoderStrength, requested.DenoiserStrength, targets...); err != nil {
		return b.newIncompatibleLoRAError(item, err)
	}
	if len(skipped) > 0 {
		b.addWarning("Skipped %s of the LoRA %s, for layers that this model lacks or never evaluates: %s.",
			english.Plural(len(skipped), "layer", ""), item.Name, runner.SummarizeNames(skipped))
	}
	if requested.TextEncoderStrength == 0 && requested.DenoiserStrength == 0 {
		b.addWarning("At strength 0, the LoRA %s has no effect on the weights.", item.Name)
	} else if countWeightDeltas(targets) == previousDeltaCount {
		b.addWarning("The LoRA %s has no effect on the weights: it changes no layer at a strength other than 0.",
			item.Name)
	}
	b.registerBundledEmbeddings(file.ListEmbeddings())
	hasher := engine.NamedHasher{
		Name:   requested.Name,
		Hasher: contenthash.TensorFormat.NewHasher(item.Path, b.locator.ReadLayout),
	}
	b.info.Hashers.LoRAs = append(slices.Clip(b.info.Hashers.LoRAs), hasher)
	return nil
}

func (b *Builder) newIncompatibleLoRAError(item discovery.Item, cause error) error {
	baseModel := "another model"
	if item.Family != "" && item.Family != b.info.Family {
		baseModel = item.Family
	}
	return fmt.Errorf("%s is a LoRA for %s (%w); choose one that was made for this %s model",
		item.Path, baseModel, cause, b.info.Family)
}

func countWeightDeltas(targets []*lora.Target) (count int) {
	for _, target := range targets {
		for _, deltas := range target.WeightDeltas {
			count += len(deltas)
		}
	}
	return count
}
