// Package request defines the parameters of one generated image, and parses, validates and formats them.
package request

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"eddy/engine/sampling"
)

// A Request holds every parameter that determines one image from a model.
type Request struct {
	Prompt               string
	NegativePrompt       string
	GuidanceScale        float64 // the CFG scale w
	Steps                int
	Sampler              string
	Schedule             string
	DiffusionCoefficient float64           // σ, for Euler–Maruyama
	GuidanceMethod       string            // reduces the oversaturation of a high CFG scale
	GuidanceInterval     sampling.Interval // the times at which CFG applies
	Seed                 uint64
	Size                 Size
	Fast                 bool // allows approximations that change the image slightly

	NoiseSource       string // the RNG that generates the noise for a seed
	VariationSeed     uint64
	VariationStrength float64

	LoRAs                  string  // in the syntax of the lora setting
	VAE                    string  // overrides the model's VAE
	ClipSkip               int     // the CLIP layer to read, counted from 1 for the last
	PredictionType         string  // overrides the detected prediction type
	DistilledGuidanceScale float64 // the guidance input of a guidance-distilled model
	WeightPrecision        string  // the name of one of WeightPrecisions

	InitImage, Mask        string  // the names of the init image and its mask in the image store
	DenoisingStrength      float64 // the fraction of the steps that is run on the init image
	HiresScale             float64 // the upscale factor of the hires pass; 1 disables it
	HiresDenoisingStrength float64

	ReferenceImages ImageList // the images that an editing model is conditioned on
}

// DefaultRequest holds the defaults that a model does not override.
var DefaultRequest = Request{
	GuidanceScale:          4,
	Steps:                  20,
	Sampler:                Euler,
	Schedule:               ModelDefault,
	DiffusionCoefficient:   1,
	GuidanceMethod:         NoGuidanceMethod,
	GuidanceInterval:       sampling.FullInterval,
	Size:                   Size{Width: 512, Height: 512},
	NoiseSource:            TorchNoise,
	ClipSkip:               1,
	PredictionType:         ModelDefault,
	DistilledGuidanceScale: 3.5,
	WeightPrecision:        AutoWeightPrecision,
	DenoisingStrength:      0.75,
	HiresScale:             1,
	HiresDenoisingStrength: 0.5,
}

// NewRandomSeed returns a 32-bit seed, which other programs also accept.
func NewRandomSeed() uint64 { return uint64(rand.Uint32()) }

// WithSetting returns r with the setting key parsed from text. Flags, widgets and files all use it.
func (r Request) WithSetting(key, text string) (Request, error) {
	setting, ok := LookupSetting(key)
	if !ok {
		return r, NewValidationError(fmt.Errorf("there is no setting %q", key))
	}
	changed := r
	if err := setting.setValue(&changed, text); err != nil {
		return r, NewValidationError(fmt.Errorf("%s %w", setting.Noun, err))
	}
	return changed, nil
}

// WithSettings applies WithSetting to each entry of values, in key order.
func (r Request) WithSettings(values map[string]string) (Request, error) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var err error
		if r, err = r.WithSetting(key, values[key]); err != nil {
			return r, err
		}
	}
	return r, nil
}

// FormatSettings is the inverse of WithSettings.
func (r Request) FormatSettings() map[string]string {
	values := map[string]string{}
	for _, s := range Settings {
		values[s.Key] = s.FormatValue(r)
	}
	return values
}

// FormatPersistedSettings is FormatSettings for the settings that MarshalJSON writes.
func (r Request) FormatPersistedSettings() map[string]string {
	values := map[string]string{}
	for _, s := range Settings {
		if s.IsPersistedFor(r) {
			values[s.Key] = s.FormatValue(r)
		}
	}
	return values
}

// MarshalJSON writes each setting under its key.
func (r Request) MarshalJSON() ([]byte, error) {
	values := map[string]any{}
	for _, s := range Settings {
		if s.IsPersistedFor(r) {
			values[s.Key] = s.getValue(r)
		}
	}
	return json.Marshal(values)
}

// UnmarshalJSON validates and applies the settings in data. It ignores other members.
func (r *Request) UnmarshalJSON(data []byte) (err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	values := map[string]string{}
	for _, s := range Settings {
		if raw, ok := members[s.Key]; ok && string(raw) != "null" {
			text := string(raw) // a number stays as it was written, which keeps every digit of a seed
			_ = json.Unmarshal(raw, &text)
			values[s.Key] = text
		}
	}
	*r, err = r.WithSettings(values)
	return err
}
