package training

import (
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/pipeline"
	"eddy/engine/sampling"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/training/optim"
)

// newLossFunction returns the training loss as a function of the trainable weights. The target is the prediction that
// generation makes with loras.
func newLossFunction(t *testing.T, plan *Plan, loras string) func(optim.Tensors) float64 {
	model := plan.trainableModel
	info := plan.ModelInfo()
	level := model.SampleLevel(0.5)
	x := tensor.NewTorchCPUGenerator(0).SampleNormal(1, 8, 8, info.LatentChannels)
	conditioning := must(model.EncodeConditioning(t.Context(), engine.ConditioningInput{Prompt: ""}))
	inputs := model.BuildInputs(x, []sampling.NoiseLevel{level}, []engine.Conditioning{conditioning})
	req := info.Defaults
	req.LoRAs = loras
	if info.IsGuidanceDistilled() {
		req.DistilledGuidanceScale = float64(inputs["guidance"].Data[0])
	}
	denoise := must(pipeline.PrepareModel(model, req)).NewDenoiser(conditioning)
	inputs["target"] = model.PredictionType.ConvertFromDenoised(x, must(denoise(t.Context(), x, level)), level)
	return func(trainableWeights optim.Tensors) float64 {
		loss, _ := computeGradients(t, plan, trainableWeights, inputs)
		return loss.ComputeMean()
	}
}

func TestInstalledLoRAPredictsAsItDidInTraining(t *testing.T) {
	directory := createDataset(t)
	for _, model := range []string{"tiny-sd1", "tiny-flux", "tiny-ddpm", "tiny-zimage", "tiny-krea2"} {
		trainer := startRun(t, must(planRun(t, directory, model, "steps", "2", "rate", "0.02")))
		must(0, trainer.Train(t.Context(), Callbacks{}))
		installedPath := must(InstallLoRA(trainer.ListCheckpoints()[1], appconfig.LoadConfig().LoRADirectory(), "CON"))
		loraName := strings.TrimSuffix(filepath.Base(installedPath), ".safetensors")
		computeLoss := newLossFunction(t, trainer.Plan, loraName+":1")
		trainedLoss := computeLoss(downloadWeights(trainer))
		initialLoss := computeLoss(must(trainer.loadInitialWeights()))
		if trainedLoss > 1e-8 || initialLoss < 1e-4 {
			t.Errorf("%s: loss = %.1e with trained and %.1e with initial weights; expected ≤ 1e-8 and ≥ 1e-4",
				model, trainedLoss, initialLoss)
		}
	}
}

// Other trainers multiply their two matrices by α/rank, and save them without that factor.
func TestLoRAOfRank4AndAlpha8IsScaledByAlphaAndStrength(t *testing.T) {
	plan := must(planRun(t, createDataset(t), "tiny-sd1", "rank", "4"))
	defer plan.trainableModel.Close()
	noise := tensor.NewTorchCPUGenerator(1)
	scaled := optim.Tensors{}
	saved := optim.Tensors{}
	for _, parameter := range plan.trainingGraph.Parameters {
		matrix := noise.SampleNormal(parameter.Shape...).Scale(0.1)
		scaled[parameter.Name] = matrix
		saved[parameter.Name] = matrix
		if layer, ok := strings.CutSuffix(parameter.Name, graph.LoRAUpSuffix); ok {
			scaled[parameter.Name] = matrix.Scale(8 / 4)
			saved[layer+".alpha"] = tensor.Full(8)
		}
	}
	path := filepath.Join(t.TempDir(), "other.safetensors")
	must(0, fsutil.WriteFileAtomic(path, weights.EncodeSafetensors(saved, nil)))
	computeLossAt1 := newLossFunction(t, plan, path+":1")
	computeLossAt0 := newLossFunction(t, plan, path+":0")
	if loss := computeLossAt1(scaled); loss > 1e-8 {
		t.Errorf("strength 1: loss with α = %.1e, expected at most 1e-8", loss)
	}
	if loss := computeLossAt1(saved); loss < 1e-4 {
		t.Errorf("strength 1: loss without α = %.1e, expected at least 1e-4", loss)
	}
	if loss := computeLossAt0(must(plan.loadInitialWeights())); loss > 1e-8 {
		t.Errorf("strength 0: loss of the base model = %.1e, expected at most 1e-8", loss)
	}
	if loss := computeLossAt0(scaled); loss < 1e-4 {
		t.Errorf("strength 0: loss of the LoRA = %.1e, expected at least 1e-4", loss)
	}
}
