package modelconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"eddy/engine/sampling"
	"eddy/engine/textutil"
	"eddy/models/scheduler"
)

// epsilonStartTime replaces t = 0, at which the predicted noise has no information about the data. Its signal-to-noise
// ratio is about the lowest of Stable Diffusion's schedule.
const epsilonStartTime = 0.05

// BuildParameterization validates and converts path, chain, prediction, time and time_scale.
func (c ONNXConfig) BuildParameterization() (result scheduler.Parameterization, err error) {
	isDiscrete, err := lookupOption("path", c.ProbabilityPath, map[string]bool{"straight": false, "ddpm": true})
	if err != nil {
		return result, err
	}
	switch {
	case isDiscrete:
		if result.DiscreteConfig, err = c.parseDiscreteConfig(); err != nil {
			return result, fmt.Errorf("chain: %w", err)
		}
	case c.DiscreteSchedule != nil:
		return result, errors.New(`"chain" requires "path": "ddpm"`)
	case c.predictsNoise():
		result.StartTime = epsilonStartTime
	}
	if result.PredictionType, err = c.parsePredictionType(); err != nil {
		return result, err
	}
	if c.TimeScale <= 0 {
		return result, errors.New("time_scale must be above 0")
	}
	convertTime, err := c.parseTimeConvention(result.DiscreteConfig)
	result.ConvertToTimestep = func(t float64) float64 { return c.TimeScale * convertTime(t) }
	return result, err
}

// predictsNoise reports whether the prediction is a multiple of epsilon.
func (c ONNXConfig) predictsNoise() bool {
	return slices.Contains([]string{"noise", "score", "scaled-score"}, c.PredictionType)
}

func (c ONNXConfig) parsePredictionType() (sampling.PredictionType, error) {
	predictionTypes := map[string]sampling.PredictionType{
		"velocity":     sampling.VelocityPrediction,
		"noise":        sampling.EpsilonPrediction,
		"v":            sampling.VPrediction,
		"score":        sampling.ScorePrediction,
		"scaled-score": sampling.ScaledScorePrediction,
		"clean":        sampling.SamplePrediction,
	}
	if c.TimeConvention == "data-to-noise" {
		predictionTypes["velocity"] = scheduler.ComputeReversedVelocity
	}
	return lookupOption("prediction", c.PredictionType, predictionTypes)
}

// parseTimeConvention returns the conversion from path time to the network's time. discrete is nil for a flow model.
func (c ONNXConfig) parseTimeConvention(discrete *scheduler.DiscreteConfig) (func(float64) float64, error) {
	conversions := map[string]func(float64) float64{
		"noise-to-data": func(t float64) float64 { return t },
		"data-to-noise": func(t float64) float64 { return 1 - t },
	}
	convention := c.TimeConvention
	if discrete != nil && c.PredictionType != "velocity" { // a velocity is a derivative by a time from 0 to 1
		conversions["timesteps"] = discrete.BuildDiscreteSchedule().ConvertToTimestep
		convention = cmp.Or(convention, "timesteps")
	}
	return lookupOption("time", convention, conversions)
}

// parseDiscreteConfig decodes chain, whose keys are those of diffusers' schedulers. clip_sample defaults to true only
// if the samples are pixels from −1 to 1.
func (c ONNXConfig) parseDiscreteConfig() (*scheduler.DiscreteConfig, error) {
	var options struct {
		scheduler.BetaConfig
		ClipSample bool `json:"clip_sample"`
	}
	isPixelSpace := c.Decoder == "" && c.LatentScale == 1 && c.LatentShift == 0
	options.BetaConfig = scheduler.DefaultBetaConfig
	options.ClipSample = isPixelSpace && slices.Equal(c.PixelRange, []float64{-1, 1})
	if c.DiscreteSchedule != nil {
		if err := decodeStrictly(c.DiscreteSchedule, &options); err != nil {
			return nil, err
		}
	}
	if options.BuildDiscreteSchedule() == nil {
		const format = `num_train_timesteps must be from 2 to %d, and each timestep needs a beta between 0 and 1, ` +
			`from trained_betas or from the beta_schedule "linear", "scaled_linear" or "squaredcos_cap_v2"`
		return nil, fmt.Errorf(format, scheduler.MaxTimesteps)
	}
	config := &scheduler.DiscreteConfig{
		BetaConfig:      options.BetaConfig,
		ClipSample:      options.ClipSample,
		ClipSampleRange: 1,
		SetAlphaToOne:   true,
	}
	if c.predictsNoise() {
		config.PredictionType = scheduler.PredictionTypeEpsilon
	}
	return config, nil
}

// lookupOption returns the option called name. key is the config key that an error names.
func lookupOption[T any](key, name string, options map[string]T) (T, error) {
	option, ok := options[name]
	if !ok {
		return option, fmt.Errorf("%s must be one of %q, not %q",
			key, slices.Sorted(maps.Keys(options)), textutil.TruncateText(name, maxQuotedLength))
	}
	return option, nil
}
