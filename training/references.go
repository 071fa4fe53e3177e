package training

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/training/dataset"
)

// ReferencesOptionKey is the key of the option that lists the directories of reference images.
const ReferencesOptionKey = "references"

const referenceDirectorySeparator = "|"

// listReferenceDirectories returns the absolute paths in c.ReferenceDirectories.
func (c Config) listReferenceDirectories() (paths []string) {
	for path := range strings.SplitSeq(c.ReferenceDirectories, referenceDirectorySeparator) {
		if path = strings.TrimSpace(path); path != "" {
			paths = append(paths, fsutil.NewOSDirectory(fsutil.ResolveUserPath(path)).Name)
		}
	}
	return paths
}

// PairDataset scans the reference directories of config, and adds their images to those of targets, which is the scan
// of its dataset directory. Without any, it returns targets.
func PairDataset(
	ctx context.Context, config Config, targets dataset.Dataset, cacheDirectory string, onStatus func(string),
) (dataset.Dataset, error) {
	root := fsutil.NewOSDirectory(fsutil.ResolveUserPath(config.DatasetDirectory)).Name
	var directories []dataset.ScannedDirectory
	for _, path := range config.listReferenceDirectories() {
		if isWithinDirectory(root, path) || isWithinDirectory(path, root) {
			const format = "the reference directory %s overlaps the dataset %s; keep the edited images in a " +
				"directory beside it, and choose that as the dataset"
			return targets, newOptionError(ReferencesOptionKey, format, path, root)
		}
		scanned, err := ScanDataset(ctx, path, cacheDirectory, onStatus)
		if err != nil {
			return targets, request.NewSettingError(ReferencesOptionKey, err)
		}
		directories = append(directories, dataset.ScannedDirectory{Dataset: scanned, Root: path})
	}
	if directories == nil {
		return targets, nil
	}
	paired, err := dataset.PairReferences(dataset.ScannedDirectory{Dataset: targets, Root: root}, directories)
	return paired, request.NewSettingError(ReferencesOptionKey, err)
}

func isWithinDirectory(directory, path string) bool {
	relativePath, err := filepath.Rel(directory, path)
	return err == nil && filepath.IsLocal(relativePath)
}

// addReferences pairs the dataset with its reference images, and gives the denoiser inputs for them.
func (p *Plan) addReferences(ctx context.Context, onStatus func(string)) (err error) {
	// The run may be resumed from another working directory.
	p.ReferenceDirectories = strings.Join(p.listReferenceDirectories(), referenceDirectorySeparator)
	if p.ReferenceDirectories == "" {
		return nil
	}
	info := p.ModelInfo()
	if setting, _ := request.LookupSetting(request.ReferenceImageKey); !info.SupportsSetting(setting) {
		return newOptionError(ReferencesOptionKey, "%s", info.ExplainUnsupportedSetting(setting))
	}
	p.Dataset, err = PairDataset(ctx, p.Config, p.Dataset, p.deps.CacheDirectory, onStatus)
	if err != nil {
		return err
	}
	maxCount := 0
	for _, img := range p.Dataset.Images {
		if err := info.ValidateReferenceCount(len(img.References)); err != nil {
			return newOptionError(ReferencesOptionKey, "for %s, %s", img.Path, err.Error())
		}
		maxCount = max(maxCount, len(img.References))
	}
	p.trainableModel.ReferenceCount = maxCount
	return nil
}

// importSampleReferences selects a pair for each sample prompt: the first with that caption, or else any.
func (p *Plan) importSampleReferences() error {
	if p.ReferenceDirectories == "" {
		return nil
	}
	for i, req := range p.listSampleRequests() {
		index := slices.IndexFunc(p.Dataset.Images, func(img dataset.Image) bool {
			return sanitizeSamplePrompt(p.buildPrompt(img)) == req.Prompt
		})
		if index < 0 {
			index = i % len(p.Dataset.Images)
		}
		pair, err := p.newSamplePair(p.Dataset.Images[index])
		if err != nil {
			const format = "cannot use the references of sample %d: %w, or set the sample prompts to none"
			return request.NewSettingError("samples", fmt.Errorf(format, i+1, err))
		}
		p.samplePairs = append(p.samplePairs, pair)
	}
	return nil
}

// A samplePair is the training pair whose references a sample is generated from.
type samplePair struct {
	target     dataset.Image
	references request.ImageList
}

func (p *Plan) newSamplePair(target dataset.Image) (samplePair, error) {
	info := p.ModelInfo()
	var paths []string
	for _, reference := range target.References {
		size := request.Size{Width: reference.Width, Height: reference.Height}
		if _, err := info.PlanReferenceImage(size); err != nil {
			return samplePair{}, newValidationError("%s is %s, and %s %w", reference.Path, size, info.Name, err)
		}
		paths = append(paths, reference.Path)
	}
	references, err := request.ImportImageList(paths)
	return samplePair{target: target, references: references}, err
}
