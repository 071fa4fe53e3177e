package training

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/models/ddpm"
	"eddy/models/modelconfig"
	"eddy/models/trainable"
	"eddy/training/dataset"
)

var (
	defaultPathByObjective = map[string]string{"flow": "straight", "v": "cosine"}

	// These map the names in ProbabilityPaths and Objectives to those in a model's config files, where they differ.
	modelPathNames       = map[string]string{"scaled-linear": "scaled_linear", "cosine": "squaredcos_cap_v2"}
	modelPredictionTypes = map[string]string{"flow": "velocity", "ddpm": "noise", "v": "v", "score": "scaled-score"}
)

// fillScratchDefaults fills in the options that define the untrained model.
func (p *Plan) fillScratchDefaults() {
	if p.Resolution == 0 {
		p.Resolution = selectScratchResolution(p.Dataset.Images)
	}
	p.Objective = cmp.Or(p.Objective, "flow")
	p.ProbabilityPath = cmp.Or(p.ProbabilityPath, defaultPathByObjective[p.Objective], "linear")
}

// selectScratchResolution returns the median of the images' shorter sides, as a multiple of 4 and at most 32.
func selectScratchResolution(images []dataset.Image) int {
	sideLengths := make([]int, len(images))
	for i, img := range images {
		sideLengths[i] = min(img.Width, img.Height)
	}
	slices.Sort(sideLengths)
	median := sideLengths[len(sideLengths)/2]
	return min(max(median/4*4, request.MinSideLength), 32)
}

// ensureUntrainedModel writes the randomly initialized model unless an intact copy exists. It is stored in the cache,
// since the config and the dataset determine it completely.
func (p *Plan) ensureUntrainedModel() (directory string, err error) {
	modelConfig := p.buildScratchModelConfig()
	cacheDirectory := p.deps.getCachePath("blank-" + filehash.ComputeCacheKey(modelConfig, p.Seed))
	p.deps.touchAndPruneCache(cacheDirectory)
	directory = filepath.Join(cacheDirectory, "untrained")
	checksumPath := directory + ".checksum"
	if checksum, err := os.ReadFile(checksumPath); err == nil && string(checksum) == hashDirectory(directory) {
		return directory, nil
	}
	if err := modelConfig.SaveRandomPipeline(directory, p.Seed); err != nil {
		return directory, err
	}
	checksum := []byte(hashDirectory(directory))
	return directory, fsutil.WriteFileAtomic(checksumPath, fsutil.NewBytesWriteFunc(checksum))
}

// hashDirectory covers the files of a diffusers directory. An unreadable file changes the result.
func hashDirectory(path string) string {
	directory := fsutil.NewOSDirectory(path)
	digests := map[string]string{}
	for _, pattern := range []string{"*.json", "*/*"} {
		names, _ := fs.Glob(directory, pattern)
		for _, name := range names {
			digests[name], _ = filehash.ComputeDigest(directory, name)
		}
	}
	return filehash.ComputeCacheKey(digests)
}

// buildScratchModelConfig describes a model with the dataset's color channels and classes.
func (p *Plan) buildScratchModelConfig() ddpm.ScratchModelConfig {
	modelConfig := newScratchModelConfig(p.ProbabilityPath, p.Objective)
	modelConfig.Resolution = p.Resolution
	modelConfig.Channels = 1
	var classNames []string
	for _, img := range p.Dataset.Images {
		if !img.IsGrayscale {
			modelConfig.Channels = 3
		}
		classNames = append(classNames, sanitizeSamplePrompt(img.Class))
	}
	modelConfig.ClassNames = modelconfig.DeduplicateClassNames(classNames)
	return modelConfig
}

func newScratchModelConfig(pathName, objectiveName string) ddpm.ScratchModelConfig {
	return ddpm.ScratchModelConfig{
		ProbabilityPath: cmp.Or(modelPathNames[pathName], pathName),
		PredictionType:  modelPredictionTypes[objectiveName],
	}
}

// BuildObjective returns the objective of a model that is trained from scratch. pathName is a name in ProbabilityPaths,
// and objectiveName one in Objectives.
func BuildObjective(pathName, objectiveName string) (trainable.Objective, error) {
	return newScratchModelConfig(pathName, objectiveName).BuildObjective()
}
