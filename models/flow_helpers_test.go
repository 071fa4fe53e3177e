package models

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/models/catalog"
	"eddy/models/diffusers"
	"eddy/models/discovery/discoverytest"
	"eddy/models/flowpipeline"
	"eddy/models/runner"
)

// runContextAndTransformer runs the context encoder on the text of inputs, and then the transformer.
func runContextAndTransformer(t *testing.T, model *flowpipeline.Model, inputs graph.Inputs) tensor.Tensor {
	inputs = maps.Clone(inputs)
	inputs["text"] = must(runner.RunSingleOutput(t.Context(), model.ContextEncoder, inputs))
	return must(runner.RunSingleOutput(t.Context(), model.Transformer, inputs))
}

// assertTransformerMatches compares a transformer that has a context encoder with a reference case.
func assertTransformerMatches(
	t *testing.T, model *flowpipeline.Model, vectors devicetest.Vectors, caseName string, precision graph.Precision,
) {
	t.Helper()
	tolerance := devicetest.Float32Tolerance
	if precision != graph.Float32 {
		tolerance = 2 * float64(vectors.ReadTensor(caseName + ".float16_error").Data[0])
	}
	actual := runContextAndTransformer(t, model, vectors.ReadInputs(caseName))
	relativeError := tensor.ComputeRelativeError(actual, vectors.ReadTensor(caseName+".out"))
	t.Logf("%s: relative error %.1e, tolerance %.1e", caseName, relativeError, tolerance)
	if !(relativeError <= tolerance) {
		t.Errorf("%s differs from the reference", caseName)
	}
}

// loadWithScaledWeights multiplies each transformer tensor whose key ends in a key of factorBySuffix.
func loadWithScaledWeights(
	t *testing.T, modelDirectory string, factorBySuffix map[string]float64, dev *device.Device,
) *flowpipeline.Model {
	directory := t.TempDir()
	must(0, os.CopyFS(directory, os.DirFS(modelDirectory)))
	path := filepath.Join(directory, "transformer", diffusers.WeightsBaseName+".safetensors")
	tensors := readTensorFile(path)
	for key, weight := range tensors {
		for suffix, factor := range factorBySuffix {
			if strings.HasSuffix(key, suffix) {
				tensors[key] = weight.Scale(factor)
			}
		}
	}
	writeTensorFile(path, tensors)
	return loadMMDiT(t, directory, dev)
}

// writeFullSizeModel writes sparse files in ComfyUI's layout, and returns the path of the transformer. shapesFileName
// lists the shapes of the diffusers and transformers classes with the published configs.
func writeFullSizeModel(t *testing.T, shapesFileName, transformerName, encoderName, vaeName string) string {
	var shapes map[string]discoverytest.Shapes
	must(0, fsutil.NewOSDirectory("testdata").ReadJSON(shapesFileName, &shapes))
	directory := t.TempDir()
	writeComponent := func(component, name string) string {
		return discoverytest.WriteSparseSafetensors(t, directory, name+".safetensors", shapes[component])
	}
	writeComponent("text_encoder", "text_encoders/"+encoderName)
	writeComponent("vae", "vae/"+vaeName)
	return writeComponent("transformer", "diffusion_models/"+transformerName)
}

// assertCatalogStatesMemory compares the memory of a catalog entry with the plan of the model at modelPath.
func assertCatalogStatesMemory(t *testing.T, entryName, modelPath string) {
	cpu := *device.NewCPU()
	cpu.MemoryBudget = 0 // the estimate must not depend on this machine
	model := loadMMDiT(t, modelPath, &cpu)
	index := slices.IndexFunc(catalog.Entries, func(e catalog.Entry) bool { return e.Name == entryName })
	for i, stated := range catalog.Entries[index].MemoryByPrecision {
		req := applySettings(model.Info().Defaults, "weights", request.WeightPrecisions[i].Name)
		actual := must(model.WithOverrides(req)).EstimateMemory(req.Size)
		if math.Abs(stated/actual-1) > 0.05 {
			t.Errorf("weights %s: %.3g bytes in the catalog, %.3g planned", req.WeightPrecision, stated, actual)
		}
	}
}
