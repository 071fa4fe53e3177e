package training

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/pipeline"
	"eddy/engine/tensor"
	"eddy/models"
	"eddy/models/discovery"
)

func TestEachMethodLowersTheLossAndWritesAUsableResult(t *testing.T) {
	directory := createDataset(t)
	for _, run := range []runCase{
		newRunCase("tiny-sd2", "rate", "0.01", "trigger", "zork"),
		newRunCase("tiny-ddpm", "samples", ""),
		newRunCase("tiny-sd1", "method", MethodFull, "rate", "0.001"),
		newRunCase("tiny-flux", "method", MethodFull),
	} {
		trainer := startRun(t, must(run.planRun(t, directory, "steps", "5", "checkpoints", "2", "samples", "red")))
		must(0, trainer.Train(t.Context(), Callbacks{}))
		results := trainer.History.ValidationResults
		if results[len(results)-1].Loss >= results[0].Loss {
			t.Errorf("%v: validation results = %v, expected a lower final loss", run, results)
		}
		checkpoints := trainer.ListCheckpoints()
		firstSample := must(imaging.Open(checkpoints[0].SamplePaths[0]))
		lastSample := must(imaging.Open(checkpoints[len(checkpoints)-1].SamplePaths[0]))
		if len(checkpoints) != 3 || devicetest.ComputePSNR(firstSample, lastSample) > 50 {
			t.Errorf("%v: checkpoints = %v, expected 3 with different first and last samples", run, checkpoints)
		}
		item := must(models.Loader{}.Locator().IdentifyItem(trainer.ResultPath()))
		hasExpectedKind := (item.Kind == discovery.LoRA) == (trainer.Method == MethodLoRA)
		if !hasExpectedKind || item.Family != trainer.ModelInfo().Family {
			t.Errorf("%v: the result is identified as %+v", run, item)
		}
	}
}

func TestScratchModelUsesSubdirectoryNamesAsPrompts(t *testing.T) {
	options := []string{"method", MethodScratch, "steps", "80", "batch", "4", "checkpoints", "1"}
	trainer := startRun(t, must(planRun(t, createDataset(t), "", options...)))
	must(0, trainer.Train(t.Context(), Callbacks{}))
	model := must(newModelLoader(device.NewCPU())(t.Context(), trainer.ResultPath(), ignoreStatus))
	defer model.Close()
	for prompt, channel := range map[string]int{"red": 0, "Blue": 2} {
		req := must(model.Info().NewRequest(map[string]string{"prompt": prompt, "guidance": "2"}))
		generated := must(pipeline.GenerateImage(t.Context(), model, req, pipeline.Callbacks{}))
		meanColor := imaging.Resize(generated, 1, 1, imaging.Box).Pix
		if int(meanColor[channel]) < int(meanColor[2-channel])+100 {
			t.Errorf("mean color for %q = %v, expected channel %d to dominate", prompt, meanColor, channel)
		}
	}
}

func TestPredictionTypeOfModelConfigIsTrained(t *testing.T) {
	directory := createDataset(t)
	modelPath := t.TempDir()
	must(0, os.CopyFS(modelPath, os.DirFS(tinyModelPaths["tiny-sd1"])))
	computeDenoised := func(modelConfig string) float32 {
		writeFile(filepath.Join(modelPath, "eddy.json"), []byte(modelConfig))
		plan := must(planOnDevice(t, device.NewCPU(), Config{DatasetDirectory: directory, Model: modelPath}))
		objective := plan.trainableModel.Objective
		level := objective.SampleLevel(0.5)
		return objective.PredictionType.ConvertToDenoised(tensor.New(1), tensor.Full(1, 1), level).Data[0]
	}
	if computeDenoised(`{}`) == computeDenoised(`{"prediction": "v"}`) {
		t.Error("the prediction type is epsilon, expected v")
	}
}
