package scheduler

import (
	"fmt"
	"math"
	"strings"

	"eddy/engine"
	"eddy/engine/fsutil"
	"eddy/engine/sampling"
)

// FlowMatchConfig is the config of diffusers' FlowMatchEulerDiscreteScheduler.
type FlowMatchConfig struct {
	Shift              float64 `json:"shift"`
	UseDynamicShifting bool    `json:"use_dynamic_shifting"`
	TimeShiftType      string  `json:"time_shift_type"`
	BaseShift          float64 `json:"base_shift"`
	MaxShift           float64 `json:"max_shift"`
	BaseImageSeqLen    float64 `json:"base_image_seq_len"`
	MaxImageSeqLen     float64 `json:"max_image_seq_len"`
}

// NewFlowMatchConfig returns a config with the given shift and use_dynamic_shifting, and diffusers' other defaults.
func NewFlowMatchConfig(shift float64, useDynamicShifting bool) FlowMatchConfig {
	return FlowMatchConfig{
		Shift: shift, UseDynamicShifting: useDynamicShifting, TimeShiftType: "exponential",
		BaseShift: 0.5, MaxShift: 1.15, BaseImageSeqLen: 256, MaxImageSeqLen: 4096,
	}
}

// unsupportedFlowMatchKeys must be absent, null, false or 0.
var unsupportedFlowMatchKeys = []string{
	"invert_sigmas", "shift_terminal", "stochastic_sampling",
	"use_beta_sigmas", "use_exponential_sigmas", "use_karras_sigmas",
}

// LoadFlowMatchConfig reads the scheduler config in directory, and rejects unsupported values.
func LoadFlowMatchConfig(directory fsutil.Directory) (FlowMatchConfig, error) {
	config := NewFlowMatchConfig(1, false)
	var options map[string]any
	for _, destination := range []any{&config, &options} {
		if err := directory.ReadJSON(ConfigFileName, destination); err != nil {
			return config, err
		}
	}
	path := directory.JoinPath(ConfigFileName)
	if className := fmt.Sprint(options["_class_name"]); !strings.HasPrefix(className, "FlowMatch") {
		return config, fmt.Errorf("%s is for a %q, not a flow-matching scheduler; download it again", path, className)
	}
	for _, key := range unsupportedFlowMatchKeys {
		if value := options[key]; value != nil && value != false && value != 0.0 {
			return config, fmt.Errorf("%s sets %s, which is not supported; remove that line", path, key)
		}
	}
	if shift := config.ComputeShift(1); !(shift > 0) || math.IsInf(shift, 0) {
		return config, fmt.Errorf("%s gives a time shift of %v, which must be above 0; download it again", path, shift)
	}
	return config, nil
}

// ComputeShift returns the time shift. With UseDynamicShifting it increases with patchCount, because a larger image
// needs more noise to reach the same effective SNR.
func (c FlowMatchConfig) ComputeShift(patchCount int) float64 {
	seqLenRange := c.MaxImageSeqLen - c.BaseImageSeqLen
	mu := c.BaseShift + (c.MaxShift-c.BaseShift)*(float64(patchCount)-c.BaseImageSeqLen)/seqLenRange
	return c.ConvertMuToShift(mu)
}

// ConvertMuToShift returns the time shift for diffusers' μ, or the static shift without UseDynamicShifting.
func (c FlowMatchConfig) ConvertMuToShift(mu float64) float64 {
	switch {
	case !c.UseDynamicShifting:
		return c.Shift
	case c.TimeShiftType == "linear":
		return mu
	}
	return math.Exp(mu)
}

// NewRectifiedFlowPlan returns the plan whose default schedule is levels.
func NewRectifiedFlowPlan(pathRange sampling.PathRange, levels []sampling.NoiseLevel) engine.SamplingPlan {
	pathRange.EndTime = levels[len(levels)-2].T // as in diffusers, the Karras schedule spans the default levels
	return engine.SamplingPlan{PathRange: pathRange, DefaultLevels: levels}
}

// NewShiftedPlan returns the plan of stepCount uniform steps with a time shift.
func NewShiftedPlan(shift float64, stepCount int) engine.SamplingPlan {
	pathRange := sampling.PathRange{Path: sampling.EvaluateRectifiedFlow, Shift: shift}
	return NewRectifiedFlowPlan(pathRange, sampling.ComputeShiftedLevels(pathRange, stepCount))
}

// PlanShiftedSteps applies the time shift of config for patchCount patches to stepCount uniform steps.
func PlanShiftedSteps(config FlowMatchConfig, patchCount, stepCount int) engine.SamplingPlan {
	return NewShiftedPlan(config.ComputeShift(patchCount), stepCount)
}
