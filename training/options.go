package training

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"eddy/engine/request"
)

// An Option describes a field of Config for the window and the command line.
type Option struct {
	request.Setting
	RequiredMethod string // the only method that the option applies to, or ""

	field configField
}

// A configField reads and writes one field of a Config.
type configField struct {
	getValue func(Config) any
	setText  func(*Config, string) error
}

// Options lists the fields of Config except DatasetDirectory and Model.
var Options = []Option{
	{
		Key: "method", Label: "Method", Hint: "What to train.", EnumOptions: Methods,
		field: bindField(func(c *Config) *string { return &c.Method }, request.NewEnumParser(Methods)),
	},
	{
		Key: "trigger", Label: "Trigger words", Hint: "Prepended to each caption, to activate the concept.",
		field: bindField(func(c *Config) *string { return &c.Trigger }, request.ParseText),
	},
	{
		Key: ReferencesOptionKey, Label: "Reference directories",
		Hint:  "To train an edit: the images before it, named as in the dataset. Separate several with |.",
		field: bindField(func(c *Config) *string { return &c.ReferenceDirectories }, request.ParseText),
	},
	{
		Key: "steps", Label: "Steps", Hint: "How many times the weights are updated.",
		field: bindField(func(c *Config) *int { return &c.StepCount }, request.NewIntegerParser(1, 100_000_000)),
	},
	{
		Key: "batch", Label: "Batch size", Hint: "Images per forward pass.",
		field: bindField(func(c *Config) *int { return &c.BatchSize }, request.NewIntegerParser(1, 4096)),
	},
	{
		Key: "accumulate", Label: "Gradient accumulation", Hint: "Batches that are summed for each step.",
		field: bindField(
			func(c *Config) *int { return &c.GradientAccumulationSteps }, request.NewIntegerParser(1, 4096),
		),
	},
	{
		Key: "size", Label: "Size", Hint: "A square image's side. Other aspect ratios get its area.",
		field: bindField(
			func(c *Config) *int { return &c.Resolution }, request.NewIntegerParser(request.MinSideLength, 4096),
		),
	},
	{
		Key: "rate", Label: "Learning rate", Hint: "The peak, after the warmup.",
		field: bindField(func(c *Config) *float64 { return &c.LearningRate }, request.NewFloatParser(1e-12, 1e6)),
	},
	{
		Key: "rank", Label: "LoRA rank", Hint: "The LoRA's capacity (network dim).", RequiredMethod: MethodLoRA,
		field: bindField(func(c *Config) *int { return &c.Rank }, request.NewIntegerParser(1, 1024)),
	},
	{
		Key: "dropout", Label: "Caption dropout", Hint: "The fraction of examples without a caption, for CFG to work.",
		field: bindField(func(c *Config) **float64 { return &c.CaptionDropout }, parseFraction),
	},
	{
		Key: "seed", Label: "Seed", Hint: "The same seed and settings give the same weights.",
		field: bindField(
			func(c *Config) *uint64 { return &c.Seed }, request.NewIntegerParser[uint64](0, math.MaxUint64),
		),
	},
	{
		Key: "checkpoints", Label: "Checkpoints", Hint: "How many to save during the run, the last included.",
		field: bindField(func(c *Config) *int { return &c.CheckpointCount }, request.NewIntegerParser(1, 10_000)),
	},
	{
		Key: "samples", Label: "Sample prompts", Hint: "Generated at each checkpoint. Separate with |, or enter none.",
		field: bindField(func(c *Config) *string { return &c.SamplePrompts }, request.ParseText),
	},
	{
		Key: "path", Label: "Path", Hint: "The probability path from noise to data.",
		EnumOptions: ProbabilityPaths, RequiredMethod: MethodScratch,
		field: bindField(
			func(c *Config) *string { return &c.ProbabilityPath }, request.NewEnumParser(ProbabilityPaths),
		),
	},
	{
		Key: "objective", Label: "Objective", Hint: "What the network predicts.",
		EnumOptions: Objectives, RequiredMethod: MethodScratch,
		field: bindField(func(c *Config) *string { return &c.Objective }, request.NewEnumParser(Objectives)),
	},
}

// bindField returns the accessors of the field that getPointer selects. Blank text resets the field to zero.
func bindField[T any](getPointer func(*Config) *T, parse func(string) (T, error)) configField {
	return configField{
		getValue: func(c Config) any { return *getPointer(&c) },
		setText: func(c *Config, text string) (err error) {
			var value T
			if strings.TrimSpace(text) != "" {
				value, err = parse(text)
			}
			*getPointer(c) = value
			return err
		},
	}
}

func parseFraction(text string) (*float64, error) {
	fraction, err := request.NewFloatParser(0, 1)(text)
	return &fraction, err
}

// FormatValue returns the option's value in config, as text that WithSettings parses.
func (o Option) FormatValue(config Config) string {
	value := o.field.getValue(config)
	fraction, isOptional := value.(*float64)
	switch {
	case !isOptional:
		return fmt.Sprint(value)
	case fraction == nil:
		return ""
	}
	return fmt.Sprint(*fraction)
}

// WithSettings returns c with the options in textByKey changed. An empty text selects the default.
func (c Config) WithSettings(textByKey map[string]string) (Config, error) {
	for _, key := range slices.Sorted(maps.Keys(textByKey)) {
		index := slices.IndexFunc(Options, func(o Option) bool { return o.Key == key })
		if index < 0 {
			return c, newValidationError("there is no training setting %q", key)
		}
		option := Options[index]
		if err := option.field.setText(&c, textByKey[key]); err != nil {
			return c, newOptionError(key, "%s %w", option.formatNoun(), err)
		}
	}
	return c, nil
}

// formatNoun returns the label as the subject of an error message.
func (o Option) formatNoun() string {
	if strings.HasPrefix(o.Label, "LoRA") {
		return o.Label
	}
	return strings.ToLower(o.Label)
}

// validateOptions rejects an option that the method would ignore, and a value that WithSettings would reject.
func (c Config) validateOptions() error {
	for _, option := range Options {
		text := option.FormatValue(c)
		if text == option.FormatValue(Config{}) {
			continue
		}
		if _, err := c.WithSettings(map[string]string{option.Key: text}); err != nil {
			return err
		}
		if option.RequiredMethod != "" && option.RequiredMethod != c.Method {
			const format = "%s applies only to the method %s; leave it out"
			return newOptionError(option.Key, format, option.Key, option.RequiredMethod)
		}
	}
	return nil
}

func newValidationError(format string, args ...any) error {
	return request.NewValidationError(fmt.Errorf(format, args...))
}

// newOptionError returns a validation error that is attributed to the option with key.
func newOptionError(key, format string, args ...any) error {
	return request.NewSettingError(key, newValidationError(format, args...))
}
