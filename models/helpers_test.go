package models

import (
	"context"
	"image"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/checkpoint"
	"eddy/models/flowpipeline"
)

func must[T any](value T, err error) T { return devicetest.Must(value, err) }

// loadTestModel loads the named model, and closes it when the test ends.
func loadTestModel[M engine.Model](t *testing.T, loader Loader, name string, dev *device.Device) M {
	model := must(loader.LoadModelOffline(name, dev))
	t.Cleanup(model.Close)
	return model.(M)
}

func loadMMDiTFromFS(t *testing.T, directory fs.FS, dev *device.Device) *flowpipeline.Model {
	return loadTestModel[*flowpipeline.Model](t, NewLoader(directory, appconfig.LoadConfig()), BuiltInModelName, dev)
}

func loadOnCPU(name string) (engine.Model, error) {
	return newTestLoader().LoadModelOffline(name, device.NewCPU())
}

func loadFSOnCPU(directory fs.FS) (engine.Model, error) {
	return NewLoader(directory, appconfig.LoadConfig()).LoadModelOffline(BuiltInModelName, device.NewCPU())
}

func loadForModelCache(_ context.Context, name string, _ func(string)) (engine.Model, error) {
	return loadOnCPU(name)
}

func openTinyCheckpoint(modelName string) checkpoint.Checkpoint {
	return checkpoint.Checkpoint{File: must(weights.OpenPath("testdata/" + modelName + "-single.safetensors"))}
}

// replaceInMapFile replaces the first occurrence of old in the named file.
func replaceInMapFile(directory fstest.MapFS, name, old, replacement string) {
	content := strings.Replace(string(directory[name].Data), old, replacement, 1)
	directory[name] = &fstest.MapFile{Data: []byte(content)}
}

// applySettings returns req with settings applied. settings alternates keys and values.
func applySettings(req request.Request, settings ...string) request.Request {
	for i := 0; i < len(settings); i += 2 {
		req = must(req.WithSetting(settings[i], settings[i+1]))
	}
	return req
}

func sampleLatents(t *testing.T, model engine.Model, req request.Request) tensor.Tensor {
	return must(pipeline.SampleLatents(t.Context(), model, req, pipeline.Callbacks{}))
}

func generateTestImage(t *testing.T, model engine.Model, req request.Request) *image.RGBA {
	return must(pipeline.GenerateImage(t.Context(), model, req, pipeline.Callbacks{}))
}

func decodeAndClamp(t *testing.T, model engine.Model, latents tensor.Tensor) tensor.Tensor {
	return must(model.DecodeLatents(t.Context(), latents)).Clamp(1)
}

func errorContains(err error, fragment string) bool {
	return err != nil && strings.Contains(err.Error(), fragment)
}

// assertNear fails if the relative error of actual exceeds the float32 tolerance.
func assertNear(t *testing.T, description string, actual, expected tensor.Tensor) {
	t.Helper()
	relativeError := tensor.ComputeRelativeError(actual, expected)
	t.Logf("%s: relative error = %.1e", description, relativeError)
	if relativeError > devicetest.Float32Tolerance {
		t.Errorf("%s differs from the reference", description)
	}
}

// assertFar fails if a comparison with reference would not detect the deliberate error in actual.
func assertFar(t *testing.T, description string, actual, reference tensor.Tensor) {
	t.Helper()
	relativeError := tensor.ComputeRelativeError(actual, reference)
	t.Logf("%s: relative error = %.1e", description, relativeError)
	if relativeError < devicetest.MismatchThreshold {
		t.Errorf("%s is indistinguishable from the reference", description)
	}
}

type tensorMap = map[string]tensor.Tensor

// readTensorFile omits the EMA counter of the tiny checkpoints, whose int32 type Source does not decode.
func readTensorFile(path string) tensorMap {
	return must(weights.ReadAll(weights.RenameTensors(must(weights.OpenPath(path)), func(name string) string {
		return strings.TrimPrefix(name, "model_ema.num_updates")
	})))
}

func writeTensorFile(path string, tensors tensorMap) string {
	must(0, fsutil.WriteFileAtomic(path, weights.EncodeSafetensors(tensors, nil)))
	return path
}

// newTestLoader returns a Loader for the current environment, without a built-in model.
func newTestLoader() Loader { return NewLoader(nil, appconfig.LoadConfig()) }
