package cli

import (
	"context"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"eddy/engine"
	"eddy/engine/metadata"
	"eddy/engine/sweep"
	"eddy/models"
	"eddy/models/discovery"
	"eddy/models/filematch"
)

// A parameterImportFlag is --like, which imports the model and the settings from an image's generation parameters.
type parameterImportFlag struct {
	path            string
	isModelProvided func() bool
	unverifiedModel string // the reference of a model whose hash is compared after the first image, or ""
	parameters      metadata.ImportedParameters
}

func (f *parameterImportFlag) registerFlag(command *cobra.Command) {
	command.Flags().StringVar(&f.path, "like", "",
		"Reuse the generation parameters (PNG info) and model of this `image`. Other flags override them.")
	f.isModelProvided = func() bool { return command.Flags().Changed("model") }
}

// importOptions configure how a command imports parameters and matches their files.
type importOptions struct {
	loader          models.Loader
	isOverridden    func(key string) bool // such a setting is not imported
	setStatus       func(string)
	defersModelHash bool // the command calls verifyModelHash
}

// readParameters reads the settings that are not overridden, and sets the matching model and VAE in model.
func (f *parameterImportFlag) readParameters(ctx context.Context, model *modelFlags, options importOptions) error {
	if f.path == "" {
		return nil
	}
	file, err := metadata.ReadFile(f.path)
	if err != nil {
		return err
	}
	maps.DeleteFunc(file.SettingValues, func(key, _ string) bool { return options.isOverridden(key) })
	matcher := filematch.NewExhaustiveMatcher(ctx, options.loader, options.setStatus)
	matcher.DefersModelHash = options.defersModelHash
	defer options.setStatus("")
	f.parameters = matcher.MatchOverrides(file.ImportedParameters)
	if !options.isOverridden("vae") {
		model.vae = f.parameters.SettingValues["vae"]
	}
	if f.isModelProvided() || options.isOverridden(sweep.ModelSetting.Key) {
		return ctx.Err()
	}
	model.reference, f.parameters = matcher.MatchModel(f.parameters)
	if matcher.IsIncomplete {
		f.unverifiedModel = model.reference
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if model.reference == "" {
		return f.newMissingModelError()
	}
	return nil
}

func (f *parameterImportFlag) newMissingModelError() error {
	if f.parameters.Model == "" {
		return newUsageErrorf("%s does not name its model; provide one with --model", f.path)
	}
	return newUsageErrorf(
		"%s was generated with the model %.100q, which is not installed; provide that or another with --model",
		f.path, f.parameters.Model)
}

// verifyModelHash returns a warning if readParameters matched the model by name only, and its actual hash differs
// from the recorded one. Only the first call compares them.
func (f *parameterImportFlag) verifyModelHash(actual engine.ContentHashes) (warnings []string) {
	reference := f.unverifiedModel
	f.unverifiedModel = ""
	expectedHash := f.parameters.Hashes.Model
	if reference == "" || actual.Model == "" || strings.EqualFold(actual.Model, expectedHash) {
		return nil
	}
	return []string{filematch.DescribeChangedFile(discovery.Model, reference, expectedHash)}
}

// mergeSettings adds the imported settings that model supports to settingValues, without replacing any.
func (f *parameterImportFlag) mergeSettings(settingValues map[string]string, model engine.Model) {
	if f.path == "" {
		return
	}
	f.parameters = f.parameters.FilterForModel(model)
	maps.DeleteFunc(f.parameters.SettingValues, func(key, _ string) bool { return hasKey(settingValues, key) })
	maps.Copy(settingValues, f.parameters.SettingValues)
}

// hasKey distinguishes a setting whose value is empty from one that is not provided.
func hasKey(settingValues map[string]string, key string) bool {
	_, exists := settingValues[key]
	return exists
}
