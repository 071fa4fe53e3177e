// Package paramimport loads the generation parameters of an image or a text into the tabs.
package paramimport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/metadata"
	"eddy/engine/queue"
	"eddy/engine/textutil"
	"eddy/ui/appstate"
	"eddy/ui/jobs"
	"eddy/ui/navigation"
	"eddy/ui/notification"
)

// maxListedWarnings limits the height of the banner, so that the controls stay visible.
const maxListedWarnings = 12

// Dependencies holds the services that an Importer uses.
type Dependencies struct {
	ActiveModel *appstate.ActiveModel
	Scheduler   *jobs.Scheduler
	Notifier    *notification.Notifier
	Navigator   navigation.Navigator
}

// An Importer finds the local files that generation parameters name, selects the model, and fills a tab's form.
// Use it only on the UI goroutine.
type Importer struct {
	deps          Dependencies
	hashQueue     *queue.Queue
	cancelHashing context.CancelFunc // nil until an import needs the hashes of large files
}

// NewImporter returns an Importer that uses deps.
func NewImporter(deps Dependencies) *Importer {
	return &Importer{deps: deps, hashQueue: deps.Scheduler.NewQueue()}
}

// A ParameterFile is the result of reading a file that may contain generation parameters.
type ParameterFile struct {
	Err error

	path    string
	content metadata.File
}

// ReadParameterFile reads the file at path. Call it in the background.
func ReadParameterFile(path string) ParameterFile {
	content, err := metadata.ReadFile(path)
	return ParameterFile{Err: err, path: path, content: content}
}

// ImportFile loads the parameters in file, and reports whether it handled the file.
// It rejects an image without parameters, which a drop handler can use as the init image.
func (i *Importer) ImportFile(file ParameterFile) bool {
	isText := metadata.IsTextFile(file.path)
	switch {
	case file.Err == nil && isText:
		i.importParameters(file.content.ImportedParameters, filepath.Base(file.path), "")
	case file.Err == nil:
		i.importParameters(file.content.ImportedParameters, filepath.Base(file.path), file.path)
	case isText, file.content.Width > 0 && !errors.Is(file.Err, metadata.ErrNoParameters):
		i.deps.Notifier.ShowError(file.Err)
	default:
		return false
	}
	return true
}

// ImportPastedParameters loads the parameters in text. It returns false if there are none, so text is ordinary input.
func (i *Importer) ImportPastedParameters(text string) bool {
	parameters, err := metadata.ParseParameters(text)
	switch {
	case errors.Is(err, metadata.ErrNoParameters):
		return false
	case err != nil:
		i.deps.Notifier.ShowError(fmt.Errorf("the pasted text %w", err))
	default:
		i.importParameters(parameters, "the pasted text", "")
	}
	return true
}

// importParameters selects the model that parameters names if it is installed, and otherwise keeps the active model.
func (i *Importer) importParameters(parameters metadata.ImportedParameters, sourceName, imagePath string) {
	activeModel := i.deps.ActiveModel
	i.findLocalFiles(parameters, func(match matchResult) {
		applyIfLoaded := func(isLoaded bool) {
			if isLoaded {
				i.applyParameters(match.parameters, sourceName, imagePath)
			}
		}
		isActive := match.modelReference == activeModel.Reference && !activeModel.IsLoading()
		if match.modelReference == "" || isActive {
			activeModel.RunWhenLoaded(applyIfLoaded)
			return
		}
		activeModel.SelectModel(match.modelReference, func(ok bool) {
			if !ok {
				match.parameters.AddUnsupported("Its model did not load: %v.", i.deps.Notifier.LastError)
			}
			applyIfLoaded(activeModel.Model != nil && !activeModel.IsLoading())
		})
	})
}

// applyParameters loads the parameters that the active model supports over its defaults.
func (i *Importer) applyParameters(parameters metadata.ImportedParameters, sourceName, imagePath string) {
	var values map[string]string
	i.deps.ActiveModel.InspectModel(func(model engine.Model) {
		parameters = parameters.FilterForModel(model)
		values = buildFieldValues(model.Info(), parameters)
	}, func() {
		i.deps.Navigator.LoadSettings(values)
		i.reportImport(parameters, sourceName, imagePath)
	})
}

// buildFieldValues may read the init image, to compute the default size.
func buildFieldValues(info engine.ModelInfo, parameters metadata.ImportedParameters) map[string]string {
	req, _ := info.NewRequest(parameters.SettingValues) // each value was validated when parsed
	values := req.FormatSettings()
	values["seed"] = ""
	maps.Copy(values, parameters.SettingValues)
	return values
}

// reportImport lists the unsupported parameters in the banner.
// Unless imagePath is empty, the banner has a button that sets it as the init image.
func (i *Importer) reportImport(parameters metadata.ImportedParameters, sourceName, imagePath string) {
	text := fmt.Sprintf("Imported %s's settings from %s.", parameters.Program, textutil.TruncateText(sourceName, 60))
	if len(parameters.Unsupported) > 0 {
		text += " Not applied:\n• " + strings.Join(truncateWarnings(parameters.Unsupported), "\n• ")
	}
	if imagePath == "" {
		i.deps.Notifier.ShowInfo(text)
		return
	}
	i.deps.Notifier.ShowAction(text, "Use for img2img", func() { i.deps.Navigator.SetInitImage(imagePath) })
}

func truncateWarnings(warnings []string) []string {
	omittedCount := len(warnings) - maxListedWarnings
	if omittedCount <= 0 {
		return warnings
	}
	summary := fmt.Sprintf("%d more, which `eddy info` lists.", omittedCount)
	return append(slices.Clone(warnings[:maxListedWarnings]), summary)
}
