package training

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"eddy/engine/fsutil"
	"eddy/training/dataset"
)

// StartRun starts a run in runDirectory, which must be new or empty.
func StartRun(runDirectory string, plan *Plan) (*Trainer, error) {
	runDirectory = fsutil.NewOSDirectory(runDirectory).Name
	if err := validateRunDirectory(runDirectory, plan.DatasetDirectory); err != nil {
		return nil, err
	}
	return openTrainer(RunInfo{Directory: runDirectory}, plan, (*Trainer).writeManifest)
}

func validateRunDirectory(runDirectory, datasetDirectory string) error {
	if isWithinDirectory(datasetDirectory, runDirectory) {
		const format = "%s is inside the dataset directory, which Eddy does not write to; " +
			"choose another directory for the run"
		return newValidationError(format, runDirectory)
	}
	if strings.ContainsAny(runDirectory, "<>") { // these would end the LoRA's tag
		return newValidationError("%s has < or > in its path; choose another directory for the run", runDirectory)
	}
	if fsutil.NewOSDirectory(runDirectory).HasEntry(manifestFileName) {
		return newValidationError("%s already contains a run; resume it, or choose another name", runDirectory)
	}
	entries, _ := os.ReadDir(runDirectory)
	isVisible := func(entry os.DirEntry) bool { return !strings.HasPrefix(entry.Name(), ".") }
	if slices.ContainsFunc(entries, isVisible) {
		return newValidationError("%s is not empty; choose a new directory for the run", runDirectory)
	}
	return nil
}

// ResumeRun continues from a run's last saved state. A dataset that has changed is used as it is now, with a warning.
func ResumeRun(ctx context.Context, runDirectory string, deps Dependencies, onStatus func(string)) (*Trainer, error) {
	run, err := ReadRunInfo(runDirectory)
	if err != nil {
		return nil, err
	}
	if datasetDirectory := run.InitialConfig().DatasetDirectory; !pathExists(datasetDirectory) {
		const format = `the run's dataset is no longer in %s; restore it, or give its new path as "pictures" in %s`
		return nil, fmt.Errorf(format, datasetDirectory, filepath.Join(run.Directory, manifestFileName))
	}
	plan, err := run.restorePlan(ctx, deps, onStatus)
	if err != nil {
		return nil, err
	}
	return openTrainer(run, plan, (*Trainer).verifyManifest)
}

// verifyManifest rejects a model that has changed since the run began, and warns if the dataset has.
func (t *Trainer) verifyManifest(modelDigest string) error {
	switch {
	case modelDigest == t.manifest.ModelDigest:
		return t.warnOfDatasetChanges()
	case t.Method == MethodScratch:
		return fmt.Errorf("the subdirectories of %s, or its color channels, have changed since the run began; "+
			"restore them, or start a new run", t.DatasetDirectory)
	}
	return fmt.Errorf("the model %s has changed since the run began; restore it, or start a new run", t.Model)
}

const legacyRunWarning = "This run has format version 1 and keeps the dataset rules that it began with: " +
	"captions are parsed as prompts, [trigger] is not replaced, masks are training images, " +
	"and camera and date directories have repeat counts. Start a new run for the current rules."

// restorePlan reads the run's dataset by the rules of the run's format version.
func (r RunInfo) restorePlan(ctx context.Context, deps Dependencies, onStatus func(string)) (_ *Plan, err error) {
	plan := &Plan{Config: r.InitialConfig(), deps: deps, isLegacy: r.manifest.isLegacy()}
	scanDataset := dataset.ScanDirectory
	if plan.isLegacy {
		scanDataset = dataset.ScanDirectoryLegacy
		plan.Warnings = []string{legacyRunWarning}
	}
	plan.Dataset, err = scanDataset(ctx, plan.DatasetDirectory, deps.CacheDirectory, newScanProgressReporter(onStatus))
	if err != nil {
		return nil, err
	}
	return plan, plan.initialize(ctx, onStatus)
}

// ScanDataset reads a dataset directory, and reports its progress to onStatus.
func ScanDataset(
	ctx context.Context, directory, cacheDirectory string, onStatus func(string),
) (dataset.Dataset, error) {
	return dataset.ScanDirectory(ctx, directory, cacheDirectory, newScanProgressReporter(onStatus))
}

func newScanProgressReporter(onStatus func(string)) func(doneCount, totalCount int) {
	return func(doneCount, totalCount int) {
		onStatus(fmt.Sprintf("Checking image %d of %d", doneCount, totalCount))
	}
}

// openTrainer locks the run directory, calls writeOrVerifyManifest, and loads the state.
func openTrainer(
	run RunInfo, plan *Plan, writeOrVerifyManifest func(t *Trainer, modelDigest string) error,
) (_ *Trainer, err error) {
	lock, err := lockRunDirectory(run.Directory)
	if err != nil {
		return nil, err
	}
	t := &Trainer{Plan: plan, RunInfo: run, lock: lock, lastSaveTime: time.Now()}
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	t.removeTemporaryFiles()
	modelDigest, err := plan.ModelInfo().ComputeDigest()
	if err != nil {
		return nil, err
	}
	if err := writeOrVerifyManifest(t, modelDigest); err != nil {
		return nil, err
	}
	t.loader = newDataLoader(plan, modelDigest)
	return t, t.loadState()
}

func lockRunDirectory(directory string) (*flock.Flock, error) {
	if err := fsutil.EnsureWritableDirectory(directory); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(directory, lockFileName))
	isAcquired, err := lock.TryLock()
	if err != nil {
		const format = "cannot lock %s: %w; choose a directory on another drive"
		return nil, fmt.Errorf(format, directory, fsutil.UnwrapPathError(err))
	}
	if !isAcquired {
		return nil, fmt.Errorf("the run in %s is being trained by another Eddy; stop that first", directory)
	}
	return lock, nil
}

// removeTemporaryFiles deletes the partial writes of a killed process.
func (t *Trainer) removeTemporaryFiles() {
	for _, pattern := range []string{".eddy-*.tmp", "*/.eddy-*.tmp"} {
		for _, path := range t.globPaths(pattern) {
			os.RemoveAll(path)
		}
	}
}
