package training

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/training/dataset"
)

const (
	maxSampleCount           = 8
	unconditionalSampleCount = 4
	maxLargeModelSampleSteps = 12
	defaultPromptsPerSource  = 2
)

// selectDefaultSamplePrompts returns prompts of the dataset, and for a small model also subjects that the dataset
// lacks, which show how the training generalizes.
func (p *Plan) selectDefaultSamplePrompts() []string {
	if !p.usesCaptions() {
		return p.ModelInfo().ExamplePrompts
	}
	return append(p.selectDatasetPrompts(), p.selectUnseenSubjectPrompts()...)
}

func (p *Plan) selectDatasetPrompts() (prompts []string) {
	for _, img := range p.Dataset.Images {
		if len(prompts) == defaultPromptsPerSource {
			break
		}
		prompt := sanitizeSamplePrompt(p.buildPrompt(img))
		_, tagErr := request.Request{Prompt: prompt}.ListLoRAs() // a caption may contain a tag that no prompt can
		if tagErr == nil && !slices.Contains(prompts, prompt) {
			prompts = append(prompts, prompt)
		}
	}
	return prompts
}

func (p *Plan) selectUnseenSubjectPrompts() (prompts []string) {
	for _, subject := range p.ModelInfo().SupportedSubjects {
		hasSubject := func(img dataset.Image) bool { return strings.Contains(img.Caption, subject) }
		if len(prompts) < defaultPromptsPerSource && !slices.ContainsFunc(p.Dataset.Images, hasSubject) {
			prompts = append(prompts, sanitizeSamplePrompt(p.buildPrompt(dataset.Image{Caption: subject})))
		}
	}
	return prompts
}

// sanitizeSamplePrompt removes LoRA tags and the separator of Config.SamplePrompts from text.
func sanitizeSamplePrompt(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(request.StripLoRATags(text), "|", " "))
}

// ListSamplePrompts returns the prompts to generate at each checkpoint.
func (c Config) ListSamplePrompts() []string {
	if strings.EqualFold(strings.TrimSpace(c.SamplePrompts), "none") {
		return nil
	}
	return strings.Split(c.SamplePrompts, "|")
}

func (p *Plan) listSampleRequests() (requests []request.Request) {
	info := p.ModelInfo()
	prompts := p.ListSamplePrompts()
	if info.Unconditional && p.SamplePrompts == "" {
		prompts = make([]string, unconditionalSampleCount)
	}
	for i, prompt := range prompts[:min(len(prompts), maxSampleCount)] {
		req := info.Defaults
		req.Prompt = strings.TrimSpace(prompt)
		req.Seed = uint64(i)
		req.Size = newSquareSize(p.Resolution)
		if i < len(p.samplePairs) {
			req.ReferenceImages = p.samplePairs[i].references
			req.Size = request.NewSize(p.selectAspectBucket(p.samplePairs[i].target))
		}
		if !info.IsSmall() {
			req.Steps = min(req.Steps, maxLargeModelSampleSteps)
		}
		requests = append(requests, req)
	}
	return requests
}

// generateSamples loads the checkpoint from its file, as a user will.
func (t *Trainer) generateSamples(ctx context.Context, callbacks Callbacks) (err error) {
	requests := t.listSampleRequests()
	if len(requests) == 0 {
		return nil
	}
	t.optimizer.OffloadState() // generation plans with all of the device memory
	defer t.evictInferenceNetworks()
	model := t.trainableModel.Model
	loras := ""
	switch {
	case t.Step == 0: // the base model
	case t.Method == MethodLoRA:
		loras = request.AddLoRA("", t.getCheckpointPath(t.Step)+":1")
	default:
		t.UnloadModel()
		model, err = t.deps.LoadModel(ctx, t.getCheckpointPath(t.Step), func(string) {})
		if err != nil {
			return err
		}
		defer model.Close()
	}
	for i, req := range requests {
		callbacks.reportStatus(fmt.Sprintf("Generating sample %d of %d", i+1, len(requests)))
		req = model.Info().ResolveWeightPrecision(req)
		req.LoRAs = loras
		if err := writeSampleImage(ctx, model, req, t.getSamplePath(t.Step, i)); err != nil {
			return err
		}
	}
	return nil
}

func writeSampleImage(ctx context.Context, model engine.Model, req request.Request, path string) error {
	pixels, err := pipeline.GenerateImage(ctx, model, req, pipeline.Callbacks{})
	if err != nil {
		return err
	}
	sample := gallery.GeneratedImage{Model: model.Info().Name, Request: req, Image: pixels}
	return fsutil.WriteFileAtomic(path, sample.EncodePNG)
}
