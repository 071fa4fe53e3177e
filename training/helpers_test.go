package training

import (
	"context"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/modelcache"
	"eddy/models"
	"eddy/training/optim"
	"eddy/training/optim/optimtest"
)

const builtInModelPath = "../assets/starter/model"

var tinyModelPaths = map[string]string{
	"tiny-ddpm":   "../models/unet/testdata/tiny-ddpm",
	"tiny-flux":   "../models/testdata/tiny-flux",
	"tiny-krea2":  "../models/testdata/tiny-krea2",
	"tiny-sd1":    "../models/testdata/tiny-sd1",
	"tiny-sd2":    "../models/testdata/tiny-sd2-single.safetensors",
	"tiny-flux2":  "../models/testdata/tiny-flux2",
	"tiny-sd35":   "../models/testdata/tiny-sd35-single.safetensors",
	"tiny-sdxl":   "../models/testdata/tiny-sdxl",
	"tiny-zimage": "../models/testdata/tiny-zimage",
}

func must[T any](value T, err error) T { return devicetest.Must(value, err) }

func ignoreStatus(string) {}

func newModelLoader(d *device.Device) modelcache.ModelLoader {
	return func(ctx context.Context, name string, onStatus func(string)) (engine.Model, error) {
		return models.NewLoader(os.DirFS(builtInModelPath), appconfig.LoadConfig()).LoadModel(ctx, name, d, onStatus)
	}
}

func newTestDependencies(d *device.Device) Dependencies {
	return NewDependencies(models.NewLoader(nil, appconfig.LoadConfig()), newModelLoader(d))
}

func writeFile(path string, content []byte) {
	must(0, fsutil.WriteFileAtomic(path, fsutil.NewBytesWriteFunc(content)))
}

// createDataset writes 10 captioned, solid-color images into the subdirectories red and blue. The last 3 are wide.
func createDataset(t *testing.T) string {
	devicetest.IsolateEnvironment(t)
	directory := t.TempDir()
	for i := range 10 {
		class := "red"
		fill := color.NRGBA{R: 220, G: uint8(i), A: 255}
		if i%2 == 1 {
			class = "blue"
			fill = color.NRGBA{G: uint8(i), B: 220, A: 255}
		}
		basePath := filepath.Join(directory, class, strconv.Itoa(i))
		writeFile(basePath+".txt", []byte(class))
		must(0, imaging.Save(imaging.New(32+32*(i/7), 32, fill), basePath+".png"))
	}
	return directory
}

// A runCase is a key of tinyModelPaths, or "" for no model, and options as alternating keys and values.
type runCase struct {
	model   string
	options []string
}

func newRunCase(model string, options ...string) runCase {
	return runCase{model: model, options: options}
}

func (c runCase) String() string { return fmt.Sprintf("model %q with %q", c.model, c.options) }

// planRun plans c with baseOptions, which c.options override.
func (c runCase) planRun(t *testing.T, datasetDirectory string, baseOptions ...string) (*Plan, error) {
	return planRun(t, datasetDirectory, c.model, append(baseOptions, c.options...)...)
}

// planRun plans a run on the CPU. It has no samples unless options request them, since each checkpoint with samples
// reloads two networks.
func planRun(t *testing.T, datasetDirectory, model string, options ...string) (*Plan, error) {
	textByKey := map[string]string{"steps": "12", "size": "16", "samples": "none"}
	for i := 0; i < len(options); i += 2 {
		textByKey[options[i]] = options[i+1]
	}
	config, err := Config{DatasetDirectory: datasetDirectory, Model: tinyModelPaths[model]}.WithSettings(textByKey)
	if err != nil {
		return nil, err
	}
	return planOnDevice(t, device.NewCPU(), config)
}

func planOnDevice(t *testing.T, d *device.Device, config Config) (*Plan, error) {
	cacheDirectory := appconfig.LoadConfig().CacheDirectory
	trainingSet := must(ScanDataset(t.Context(), config.DatasetDirectory, cacheDirectory, ignoreStatus))
	return NewPlan(t.Context(), config, trainingSet, newTestDependencies(d), ignoreStatus)
}

func startRun(t *testing.T, plan *Plan) *Trainer {
	trainer := must(StartRun(filepath.Join(t.TempDir(), "Zoë, 模型"), plan))
	t.Cleanup(trainer.Close)
	return trainer
}

func resumeRun(t *testing.T, runDirectory string) (*Trainer, error) {
	trainer, err := ResumeRun(t.Context(), runDirectory, newTestDependencies(device.NewCPU()), ignoreStatus)
	if err == nil {
		t.Cleanup(trainer.Close)
	}
	return trainer, err
}

func readStateFile(trainer *Trainer) []byte {
	return must(os.ReadFile(filepath.Join(trainer.Directory, stateFileName)))
}

func downloadWeights(trainer *Trainer) optim.Tensors {
	return must(trainer.optimizer.DownloadStore(trainer.optimizer.Weights))
}

// computeGradients runs plan's training graph on one batch.
func computeGradients(
	t *testing.T, plan *Plan, weights optim.Tensors, batches ...graph.Inputs,
) (optim.LossAccumulator, optim.Tensors) {
	options := optim.Options{GradientAccumulation: len(batches) > 1}
	optimizer := must(optim.NewAdamW(plan.trainingGraph, weights, options))
	defer optimizer.Close()
	optimtest.RunBackwardPasses(t, optimizer, plan.trainingGraph, batches...)
	return optimizer.Loss, optimtest.DownloadGradients(t, optimizer, plan.trainingGraph)
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("error = %v, expected one that contains %q", err, expected)
	}
}
