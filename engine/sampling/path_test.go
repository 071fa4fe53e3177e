package sampling

import (
	"math"
	"testing"

	"eddy/engine/tensor"
)

var testPaths = map[string]ProbabilityPath{
	"straight":      EvaluateRectifiedFlow,
	"linear":        NewLinearSchedule(1000, 1e-4, 0.02).ComputeLevel,
	"scaled linear": NewScaledLinearSchedule(1000, 0.00085, 0.012).ComputeLevel,
	"cosine":        NewCosineSchedule(1000).ComputeLevel,
	"zero SNR":      NewScaledLinearSchedule(1000, 0.00085, 0.012).RescaleZeroTerminalSNR().ComputeLevel,
	"numerical": newNumericalPath(func(t float64) float64 { return t * t },
		func(t float64) float64 { return math.Cos(t * math.Pi / 2) }),
}

// newNumericalPath returns the path of any α that rises to 1 and β that falls to 0.
func newNumericalPath(alpha, beta func(t float64) float64) ProbabilityPath {
	return func(t float64) NoiseLevel {
		const h = 1e-6
		before := max(t-h, 0)
		after := min(t+h, 1)
		rate := func(f func(float64) float64) float64 { return (f(after) - f(before)) / (after - before) }
		if t == 1 { // exactly, where the functions would round
			return NoiseLevel{T: t, Alpha: 1, Beta: 0, DAlpha: rate(alpha), DBeta: rate(beta)}
		}
		return NoiseLevel{T: t, Alpha: alpha(t), Beta: beta(t), DAlpha: rate(alpha), DBeta: rate(beta)}
	}
}

func TestPathEndPointsAndDerivatives(t *testing.T) {
	for name, path := range testPaths {

		start := path(0)
		end := path(1)
		if start.Alpha > 0.07 || start.Beta < 0.99 || end.Alpha != 1 || end.Beta != 0 {
			t.Errorf("%s runs from %v to %v", name, start, end)
		}
		for _, time := range []float64{0, 0.1234, 0.5, 0.999} {
			const h = 1e-7
			level := path(time)
			next := path(time + h)
			if math.Abs((next.Alpha-level.Alpha)/h-level.DAlpha) > 1e-4 ||
				math.Abs((next.Beta-level.Beta)/h-level.DBeta) > 1e-4 {
				t.Errorf("%s: %v leads to %v", name, level, next)
			}
		}
	}
	if alpha := testPaths["zero SNR"](0).Alpha; alpha != 0 {
		t.Errorf("zero terminal SNR starts at α = %g", alpha)
	}
}

func TestEveryPredictionConvertsBothWays(t *testing.T) {
	noise := tensor.NewTorchCPUGenerator(2)
	data := noise.SampleNormal(16)
	z := noise.SampleNormal(16)
	for name, path := range testPaths {
		level := path(0.6)
		x := tensor.AddScaled(level.Alpha, data, level.Beta, z)
		for i, testCase := range []struct {
			PredictionType
			expected tensor.Tensor
		}{
			{SamplePrediction, data},
			{EpsilonPrediction, z},
			{VPrediction, tensor.AddScaled(level.Alpha, z, -level.Beta, data)},
			{VelocityPrediction, tensor.AddScaled(level.DAlpha, data, level.DBeta, z)},
			{ScorePrediction, tensor.AddScaled(-1/(level.Beta*level.Beta), x, level.Alpha/(level.Beta*level.Beta),
				data)},
		} {
			forwardError := tensor.ComputeRelativeError(testCase.ConvertFromDenoised(x, data, level), testCase.expected)
			inverseError := tensor.ComputeRelativeError(testCase.ConvertToDenoised(x, testCase.expected, level),
				data)
			if max(forwardError, inverseError) > 1e-6 {
				t.Errorf("%s, prediction %d: off by %g there and %g back", name, i, forwardError, inverseError)
			}
		}
	}
}

func TestSchedulesSpanPathWithRequestedStepCount(t *testing.T) {
	for name, path := range testPaths {
		for i, schedule := range []Schedule{ComputeUniformLevels, ComputeShiftedLevels, ComputeBetaLevels,
			ComputeKarrasLevels, ComputeExponentialLevels} {
			for _, n := range []int{1, 2, 7, 2000} {
				levels := schedule(PathRange{Path: path, EndTime: 0.999, Shift: 3}, n)
				if len(levels) != n+1 || levels[0].T != 0 || levels[n].Beta != 0 {
					t.Fatalf("%s, schedule %d: %d levels, from %v to %v", name, i, len(levels), levels[0], levels[n])
				}
				for k := 0; k < n; k += 1 + n/50 {
					if !(levels[k].T < levels[k+1].T) || FindStepIndex(levels, levels[k].T) != k {
						t.Fatalf("%s, schedule %d: step %d of %d goes from %v to %v", name, i, k, n, levels[k],
							levels[k+1])
					}
				}
			}
		}
	}
}

func TestSchedulesAtKnownPoints(t *testing.T) {
	pathRange := PathRange{Path: EvaluateRectifiedFlow, EndTime: 0.99, Shift: 3}
	for name, testCase := range map[string]struct{ actual, expected float64 }{
		"uniform":     {ComputeUniformLevels(pathRange, 4)[1].Beta, 0.75},
		"shifted":     {ComputeShiftedLevels(pathRange, 4)[1].Beta, 0.9},
		"exponential": {ComputeExponentialLevels(pathRange, 3)[1].Beta, 0.1},
		"Karras":      {ComputeKarrasLevels(pathRange, 3)[1].Beta, math.Pow((1+math.Pow(0.01, 1.0/7))/2, 7)},
		"beta":        {ComputeBetaLevels(PathRange{Path: EvaluateRectifiedFlow}, 4)[1].T, 0.17568},
		// scipy.stats.beta.ppf(0.25, 0.6, 0.6)
	} {
		if math.Abs(testCase.actual-testCase.expected) > 1e-5 {
			t.Errorf("%s: %v, expected %v", name, testCase.actual, testCase.expected)
		}
	}
}
