package training

import (
	"maps"
	"math"
	"slices"
	"testing"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/trainable"
	"eddy/training/optim"
)

func loadTinyModel(t *testing.T, d *device.Device, name string) trainable.Model {
	model := must(trainable.New(must(newModelLoader(d)(t.Context(), tinyModelPaths[name], ignoreStatus))))
	t.Cleanup(model.Close)
	return model
}

// relativeErrors compare a training step with the output of reference/training_vectors.py.
type relativeErrors struct {
	loss      float64
	gradients float64
	// worstParameter is relative to the norm of that parameter's gradient, or to 1% of the total norm if that is more.
	worstParameter float64
}

// loadReferenceWeights returns the weights that reference/training_vectors.py uses.
func loadReferenceWeights(plan *Plan) optim.Tensors {
	weights := must(plan.loadInitialWeights())
	if plan.Method != MethodLoRA {
		return weights
	}
	for name, weight := range weights {
		for i := range weight.Data {
			weight.Data[i] = float32(0.1 * math.Sin(0.37*float64(i*i)+float64(len(name))))
		}
	}
	return weights
}

// buildReferenceBatches returns the two reference samples, as one batch if the model allows that.
func buildReferenceBatches(t *testing.T, model trainable.Model, vectors devicetest.Vectors) (batches []graph.Inputs) {
	batch := buildNoisedBatch(model.Objective, vectors.ReadTensor("data"), vectors.ReadTensor("noise"), 0.301)
	conditionings := []engine.Conditioning{
		must(model.EncodeConditioning(t.Context(), engine.ConditioningInput{Prompt: "a purple octopus on yellow"})),
		must(model.EncodeConditioning(t.Context(), engine.ConditioningInput{Prompt: "a fox"})),
	}
	batchSize := len(conditionings)
	if model.HasVariableTokenCount {
		batchSize = 1
	}
	for start := 0; start < len(conditionings); start += batchSize {
		end := start + batchSize
		inputs := model.BuildInputs(
			batch.NoisySamples.Slice(0, start, end), batch.NoiseLevels[start:end], conditionings[start:end])
		inputs["target"] = batch.Target.Slice(0, start, end)
		batches = append(batches, inputs)
	}
	return batches
}

func computeNorm(x tensor.Tensor) float64 { return math.Sqrt(tensor.Dot(x, x)) }

func measureRelativeErrors(t *testing.T, plan *Plan, vectors devicetest.Vectors) (result relativeErrors) {
	weights := loadReferenceWeights(plan)
	loss, gradients := computeGradients(t, plan, weights, buildReferenceBatches(t, plan.trainableModel, vectors)...)
	stride := 29 // the reference has every 29th element of a full fine-tune's gradients
	if plan.Method == MethodLoRA {
		stride = 1
	}
	expected := vectors.ReadTensor(plan.Method + ".gradients")
	actual := tensor.Tensor{Shape: expected.Shape}
	minNorm := computeNorm(expected) / 100
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		start := len(actual.Data)
		for i := 0; i < len(weights[name].Data); i += stride {
			actual.Data = append(actual.Data, gradients[name].Data[i]*float32(loss.ComputeGradientScale()))
		}
		expectedSlice := expected.Slice(0, start, len(actual.Data))
		actualSlice := tensor.Tensor{Shape: expectedSlice.Shape, Data: actual.Data[start:]}
		errorNorm := computeNorm(tensor.AddScaled(1, actualSlice, -1, expectedSlice))
		result.worstParameter = max(result.worstParameter, errorNorm/max(computeNorm(expectedSlice), minNorm))
	}
	if len(actual.Data) != len(expected.Data) {
		t.Fatalf("gradient count = %d, expected %d", len(actual.Data), len(expected.Data))
	}
	expectedLoss := vectors.ReadTensor(plan.Method + ".loss")
	result.loss = tensor.ComputeRelativeError(tensor.Full(loss.ComputeMean(), 1), expectedLoss)
	result.gradients = tensor.ComputeRelativeError(actual, expected)
	return result
}

func listTestedMethods(d *device.Device, modelName string) []string {
	// A software WebGPU adapter is slow, and these four models have the gradient of every kind of layer.
	isRepresentative := slices.Contains([]string{"tiny-ddpm", "tiny-flux", "tiny-sd1", "tiny-sd2"}, modelName)
	supportsOnlyLoRA := modelName == "tiny-sd35"
	if supportsOnlyLoRA || d.Selector != "cpu" && !isRepresentative {
		return []string{MethodLoRA}
	}
	return []string{MethodLoRA, MethodFull}
}

func TestLossAndGradientsMatchPyTorch(t *testing.T) {
	devicetest.RunOnEachDeviceAndFloat16(t, func(t *testing.T, d *device.Device) {
		if d.Target.Precision == graph.Float16Weights {
			return // the tiny models' weights are float16 already, so this would repeat float32
		}
		tolerance := 1e-3
		if d.Target.Precision == graph.Float16 {
			tolerance = 3e-2
		}
		for modelName := range tinyModelPaths {
			t.Run(modelName, func(t *testing.T) { assertGradientsMatch(t, d, modelName, tolerance) })
		}
	})
}

func assertGradientsMatch(t *testing.T, d *device.Device, modelName string, tolerance float64) {
	model := loadTinyModel(t, d, modelName)
	for _, method := range listTestedMethods(d, modelName) {
		plan := &Plan{Method: method, Rank: 2, BatchSize: 2, Resolution: 16, trainableModel: model}
		gradientCheckpointing := (method == MethodFull) == (modelName == "tiny-flux" || modelName == "tiny-sd2")
		must(0, plan.buildTrainingGraph(gradientCheckpointing))
		actual := measureRelativeErrors(t, plan, devicetest.OpenVectors(modelName))
		t.Logf("%s: relative errors: loss %.1e, gradients %.1e, worst parameter %.1e",
			method, actual.loss, actual.gradients, actual.worstParameter)
		if !(max(actual.loss, actual.gradients, actual.worstParameter) <= tolerance) { // true for NaN
			t.Errorf("%s: expected relative errors of at most %.0e", method, tolerance)
		}
	}
}
