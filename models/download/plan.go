package download

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"eddy/engine/weights"
	"eddy/models/diffusers"
	"eddy/models/hub"
)

// modelConfigSuffix follows the base name of a weights file in the name of its model config.
const modelConfigSuffix = ".eddy.json"

// A downloadPlan describes the item that a reference selects among the files of a repository.
type downloadPlan struct {
	itemPath       string   // a file, or "." for the entire directory
	files          []string // to download, unless configFileName is set
	configFileName string   // the file that determines which others to download, or ""
}

func planDownload(reference hub.RepoReference, repoFiles []string) (downloadPlan, error) {
	repo := reference.Repo
	weightsFiles := listWeightsFiles(reference, repoFiles)
	hasConfig := slices.Contains(repoFiles, diffusers.ConfigFileName)
	switch {
	case slices.Contains(weightsFiles, reference.File):
		return planFileDownload(reference.File, repoFiles), nil
	case reference.File != "":
		return downloadPlan{}, fmt.Errorf("%s has no safetensors or GGUF file called %s%s",
			repo, reference.File, formatFileChoices(repo, weightsFiles))
	case slices.Contains(repoFiles, diffusers.IndexFileName):
		return downloadPlan{itemPath: ".", configFileName: diffusers.IndexFileName}, nil
	case hasConfig && slices.ContainsFunc(repoFiles, diffusers.NetworkFilePattern.MatchString):
		return downloadPlan{itemPath: ".", configFileName: diffusers.ConfigFileName}, nil
	case len(weightsFiles) == 1:
		return planFileDownload(weightsFiles[0], repoFiles), nil
	case len(weightsFiles) > 1:
		return downloadPlan{}, fmt.Errorf("%s contains %d weights files%s",
			repo, len(weightsFiles), formatFileChoices(repo, weightsFiles))
	case slices.ContainsFunc(repoFiles, diffusers.PicklePattern.MatchString):
		return downloadPlan{}, fmt.Errorf("%s %w", repo, diffusers.ErrOnlyPickles)
	}
	return downloadPlan{}, fmt.Errorf("%s has neither %s nor a safetensors file; choose another model",
		repo, diffusers.IndexFileName)
}

// listWeightsFiles returns the safetensors files, and the ONNX files that have a model config. Unless reference names
// a file, top-level files take precedence, since subdirectories mostly contain earlier checkpoints of a training run.
// GGUF files are included if reference names a file, or if there are no others.
func listWeightsFiles(reference hub.RepoReference, repoFiles []string) []string {
	weightsFiles := diffusers.FilterFiles(repoFiles, func(file string) bool {
		basePath, isONNX := strings.CutSuffix(file, ".onnx")
		return diffusers.SafetensorsPattern.MatchString(file) ||
			isONNX && slices.Contains(repoFiles, basePath+modelConfigSuffix)
	})
	if reference.File != "" || len(weightsFiles) == 0 {
		weightsFiles = append(weightsFiles, diffusers.FilterFiles(repoFiles, weights.IsGGUFPath)...)
	}
	topLevelFiles := diffusers.FilterFiles(weightsFiles, func(file string) bool { return path.Dir(file) == "." })
	if len(topLevelFiles) > 0 && reference.File == "" {
		return topLevelFiles
	}
	return weightsFiles
}

// planFileDownload lists file after its sidecar files, so that those are all cached once it is.
func planFileDownload(file string, repoFiles []string) downloadPlan {
	basePath := strings.TrimSuffix(file, path.Ext(file))
	directory := path.Dir(file)
	files := diffusers.FilterFiles(repoFiles, func(other string) bool {
		otherBasePath, _, isONNX := strings.Cut(other, ".onnx")
		if isONNX && path.Ext(file) == ".onnx" { // its external data, and a decoder, which has no model config
			return other != file && path.Dir(other) == directory &&
				(otherBasePath == basePath || !slices.Contains(repoFiles, otherBasePath+modelConfigSuffix))
		}
		switch other {
		case basePath + modelConfigSuffix, basePath + ".yaml":
			return true
		case path.Join(directory, "adapter_config.json"):
			return path.Base(basePath) == "adapter_model"
		case path.Join(directory, diffusers.ConfigFileName):
			return diffusers.NetworkFilePattern.MatchString(path.Base(file))
		}
		return false
	})
	return downloadPlan{itemPath: file, files: append(files, file)}
}

// formatFileChoices returns the end of an error message that lists files, or "" if there are none.
func formatFileChoices(repo string, files []string) string {
	const maxFileCount = 12
	if len(files) == 0 {
		return ""
	}
	lines := []string{"; choose one:"}
	for _, file := range files[:min(len(files), maxFileCount)] {
		lines = append(lines, path.Join(repo, file))
	}
	if omittedCount := len(files) - maxFileCount; omittedCount > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, at https://huggingface.co/%s/tree/main", omittedCount, repo))
	}
	return strings.Join(lines, "\n  ")
}
