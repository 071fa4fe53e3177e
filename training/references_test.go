package training

import (
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/gallery"
	"eddy/engine/graph"
	"eddy/engine/sampling"
	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// withReferenceLatents returns a copy of conditionings, each with its sample of each of latents.
func withReferenceLatents(conditionings []engine.Conditioning, latents ...tensor.Tensor) []engine.Conditioning {
	conditionings = slices.Clone(conditionings)
	for i := range conditionings {
		for _, batch := range latents {
			conditionings[i].References.Latents = append(conditionings[i].References.Latents, batch.SelectSample(i))
		}
	}
	return conditionings
}

// The vectors are from reference/editing_vectors.py.
func TestEditingGradientsMatchPyTorch(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, d *device.Device) {
		if d.Target.Precision != graph.Float32 {
			return // TestLossAndGradientsMatchPyTorch covers the same layers in float16
		}
		vectors := devicetest.OpenVectors("editing")
		latents := []tensor.Tensor{vectors.ReadTensor("reference.0"), vectors.ReadTensor("reference.1")}
		model := loadTinyModel(t, d, "tiny-flux2")
		model.ReferenceCount = len(latents)
		buildInputs := model.BuildInputs
		model.BuildInputs = func(x tensor.Tensor, levels []sampling.NoiseLevel, c []engine.Conditioning) graph.Inputs {
			return buildInputs(x, levels, withReferenceLatents(c, latents...))
		}
		plan := &Plan{Method: MethodLoRA, Rank: 2, BatchSize: 2, Resolution: 16, trainableModel: model}
		must(0, plan.buildTrainingGraph(true))
		const tolerance = 1e-3
		actual := measureRelativeErrors(t, plan, vectors)
		t.Logf("relative errors: %+v", actual)
		if !(max(actual.loss, actual.gradients, actual.worstParameter) <= tolerance) { // true for NaN
			t.Errorf("expected relative errors of at most %.0e", tolerance)
		}
		slices.Reverse(latents)
		if swapped := measureRelativeErrors(t, plan, vectors); swapped.gradients < devicetest.MismatchThreshold {
			t.Errorf("swapped references are indistinguishable: %+v", swapped)
		}
	})
}

// createPairs writes three edited images. The last has two references, of which one is wide.
func createPairs(t *testing.T) (datasetDirectory, referenceDirectory string) {
	devicetest.IsolateEnvironment(t)
	root := t.TempDir()
	for index, name := range strings.Fields("after/a after/b after/c before/a before/b before/c_0 before/c_1") {
		basePath := filepath.Join(root, name)
		writeFile(basePath+".txt", []byte("edit "+filepath.Base(name)))
		fill := color.NRGBA{R: uint8(30 * index), A: 255}
		must(0, imaging.Save(imaging.New(64+64*(index/6), 64, fill), basePath+".png"))
	}
	return filepath.Join(root, "after"), filepath.Join(root, "before")
}

func TestEditingRunTrainsSamplesAndResumes(t *testing.T) {
	datasetDirectory, referenceDirectory := createPairs(t)
	options := []string{"steps", "2", "checkpoints", "1", "size", "32", "rank", "2"}
	plainPlan := must(planRun(t, datasetDirectory, "tiny-flux2", options...))
	options = append(options, "references", referenceDirectory, "samples", "edit c")
	plan := must(planRun(t, datasetDirectory, "tiny-flux2", options...))
	if plan.EstimatedMemoryBytes <= plainPlan.EstimatedMemoryBytes {
		t.Errorf("memory = %.0f, and %.0f without references",
			plan.EstimatedMemoryBytes, plainPlan.EstimatedMemoryBytes)
	}
	trainer := startRun(t, plan)
	must(0, trainer.Train(t.Context(), Callbacks{}))
	sample := must(gallery.LoadGeneratedImage(trainer.getSamplePath(trainer.Step, 0)))
	if len(sample.Request.ReferenceImages.ListNames()) != 2 {
		t.Errorf("the sample's references = %q, expected those of c", sample.Request.ReferenceImages)
	}

	trainer.Close()
	must(0, os.Remove(filepath.Join(referenceDirectory, "c_1.png")))
	resumed := must(resumeRun(t, trainer.Directory))
	if warnings := strings.Join(resumed.Warnings, "\n"); !strings.Contains(warnings, "1 with another image") {
		t.Errorf("warnings = %q, expected one for the removed reference", warnings)
	}
}

func TestSavedPipelineTakesReferencesWhateverItsName(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	model := loadTinyModel(t, device.NewCPU(), "tiny-flux2")
	directory := filepath.Join(t.TempDir(), "kv") // by its name, a variant that takes no references
	must(0, model.SavePipeline(directory, must(weights.ReadAll(model.DenoiserWeights()))))
	saved := must(newModelLoader(device.NewCPU())(t.Context(), directory, ignoreStatus))
	defer saved.Close()
	if info := saved.Info(); info.ReferenceFormat.MaxCount == 0 || info.Defaults != model.Info().Defaults {
		t.Errorf("reference format = %+v, defaults = %+v, expected those of the base model",
			info.ReferenceFormat, info.Defaults)
	}
}

func TestInvalidReferenceDirectoriesAreRejected(t *testing.T) {
	datasetDirectory, referenceDirectory := createPairs(t)
	assertRejected := func(model, directory, expected string) {
		t.Helper()
		_, err := planRun(t, datasetDirectory, model, "references", directory, "samples", "edit a")
		assertErrorContains(t, err, expected)
	}
	assertRejected("tiny-flux", referenceDirectory, "takes no reference images")
	assertRejected("tiny-flux2", filepath.Dir(datasetDirectory), "overlaps the dataset")
	assertRejected("tiny-flux2", referenceDirectory+"-missing", "there is no directory")
	assertRejected("tiny-flux2", strings.Repeat(referenceDirectory+"|", 6), "takes at most 10")
	must(0, imaging.Save(imaging.New(40, 40, color.Black), filepath.Join(referenceDirectory, "a.png")))
	assertRejected("tiny-flux2", referenceDirectory, "a.png is 40x40")
	must(0, os.Remove(filepath.Join(referenceDirectory, "b.png")))
	assertRejected("tiny-flux2", referenceDirectory, "no reference image for 1 image")
}
