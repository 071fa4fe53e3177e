package cli

import (
	"context"
	"errors"
	"fmt"

	"eddy/engine"
	"eddy/engine/pipeline"
	"eddy/engine/request"
)

// requestFlags are the flags that select a model and define a request for it.
type requestFlags struct {
	model           modelFlags
	parameterImport parameterImportFlag
	settingValues   map[string]string // the provided settings, unparsed, by key
}

func newRequestFlags() requestFlags { return requestFlags{settingValues: map[string]string{}} }

// loadModelAndRequest loads the model and builds the request that flags define. It first reports all invalid flags
// in one error, together with flagErrors, which are those that the caller has found.
func (p *Program) loadModelAndRequest(
	ctx context.Context, flags *requestFlags, flagErrors ...error,
) (engine.Model, request.Request, error) {
	mask, err := importInputImages(flags.settingValues)
	if err != nil {
		return nil, request.Request{}, err
	}
	_, settingsErr := request.DefaultRequest.WithSettings(flags.settingValues)
	flags.model.vae = flags.settingValues["vae"]
	importErr := flags.parameterImport.readParameters(ctx, &flags.model, importOptions{
		loader:          p.ModelLoader,
		isOverridden:    func(key string) bool { return hasKey(flags.settingValues, key) },
		setStatus:       p.setStatus,
		defersModelHash: true,
	})
	loadModel, deviceErr := flags.model.newModelLoader(p.ModelLoader)
	if err := errors.Join(settingsErr, importErr, errors.Join(flagErrors...), deviceErr); err != nil {
		return nil, request.Request{}, err
	}

	defer p.clearStatus()
	model, err := loadModel(ctx, flags.model.reference, p.setStatus)
	if err != nil {
		return nil, request.Request{}, err
	}
	if err := p.downloadOverrides(ctx, flags.settingValues); err != nil {
		return nil, request.Request{}, err
	}
	req, err := flags.buildRequest(model, mask)
	return model, req, err
}

// buildRequest completes the provided settings with those of --like, mask, a random seed and the model's defaults.
func (f *requestFlags) buildRequest(model engine.Model, mask maskFile) (request.Request, error) {
	f.parameterImport.mergeSettings(f.settingValues, model)
	if err := mask.importMaskSetting(f.settingValues, model.Info()); err != nil {
		return request.Request{}, err
	}
	if f.settingValues["seed"] == "" {
		f.settingValues["seed"] = fmt.Sprint(request.NewRandomSeed())
	}
	req, err := model.Info().NewRequest(f.settingValues)
	if err != nil {
		return request.Request{}, err
	}
	return req, pipeline.ValidateRequest(model, req)
}

// downloadOverrides downloads the VAE and LoRAs that settingValues name as OWNER/REPO.
// LoRA tags in a prompt never start a download.
func (p *Program) downloadOverrides(ctx context.Context, settingValues map[string]string) error {
	if err := p.ModelLoader.EnsureDownloaded(ctx, settingValues["vae"], p.setStatus); err != nil {
		return err
	}
	loras, _ := request.Request{LoRAs: settingValues["lora"]}.ListLoRAs() // the caller has validated the list
	for _, lora := range loras {
		if err := p.ModelLoader.EnsureDownloaded(ctx, lora.Name, p.setStatus); err != nil {
			return err
		}
	}
	return nil
}
