// Package training fine-tunes a model on a dataset of images, or trains a small one from scratch.
package training

import "eddy/engine/request"

// A Config holds all the settings of a run. A zero value selects the default, which NewPlan fills in.
type Config struct {
	DatasetDirectory string `json:"pictures"`
	Model            string `json:"model"` // the reference of the base model
	Method           string `json:"method"`
	Trigger          string `json:"trigger"`
	// ReferenceDirectories hold the input images of an editing dataset. They are separated by |.
	ReferenceDirectories string `json:"references,omitempty"`

	StepCount                 int      `json:"steps"`
	BatchSize                 int      `json:"batch"`
	GradientAccumulationSteps int      `json:"accumulate"`
	Resolution                int      `json:"size"`
	LearningRate              float64  `json:"rate"`
	Rank                      int      `json:"rank"`
	CaptionDropout            *float64 `json:"dropout"`
	Seed                      uint64   `json:"seed"`
	CheckpointCount           int      `json:"checkpoints"`
	SamplePrompts             string   `json:"samples"`

	ProbabilityPath string `json:"path"`
	Objective       string `json:"objective"`
}

// The values of Config.Method.
const (
	MethodLoRA    = "lora"
	MethodFull    = "full"
	MethodScratch = "scratch"
)

// Methods, ProbabilityPaths and Objectives list the values of their options, the default first.
var (
	Methods = []request.EnumOption{
		{Name: MethodLoRA, Label: "LoRA", Hint: "A small adapter that adds a subject or a style."},
		{Name: MethodFull, Label: "Full fine-tune", Hint: "Changes every weight, and makes a new model."},
		{Name: MethodScratch, Label: "From scratch", Hint: "A small new model. Subdirectory names are its prompts."},
	}
	ProbabilityPaths = []request.EnumOption{
		{Name: "straight", Label: "Straight", Hint: "α = t and β = 1 − t, as in flow models."},
		{Name: "linear", Label: "DDPM linear", Hint: "The original DDPM noise schedule."},
		{Name: "scaled-linear", Label: "Scaled linear", Hint: "The noise schedule of Stable Diffusion."},
		{Name: "cosine", Label: "Cosine", Hint: "A schedule that adds noise more gradually."},
	}
	Objectives = []request.EnumOption{
		{Name: "flow", Label: "Flow matching", Hint: "Predicts the velocity."},
		{Name: "ddpm", Label: "DDPM", Hint: "Predicts the noise."},
		{Name: "v", Label: "v-prediction", Hint: "Predicts α·noise − β·data."},
		{Name: "score", Label: "Score matching", Hint: "Predicts the score, weighted by β²."},
	}
)
