package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"eddy/training"
	"eddy/ui/widgets"
)

// A session lasts from when a run is started or resumed until it ends or is stopped.
type session struct {
	runInfo  training.RunInfo // the latest state; its Directory is empty until the trainer is created
	cancel   context.CancelFunc
	isPaused atomic.Bool
}

// A trainerFactory starts or resumes a run.
type trainerFactory func(ctx context.Context, onStatus func(string)) (*training.Trainer, error)

func (s *session) computeProgress() float32 {
	return float32(s.runInfo.Step) / float32(max(s.runInfo.InitialConfig().StepCount, 1))
}

// Start resumes the run that was stopped, or else starts a new one.
func (t *Tab) Start() {
	if t.session == nil && t.canResume() {
		t.resumeRun(t.stoppedRun.directory)
	} else {
		t.requestNewRun()
	}
}

// requestNewRun calls startNewRun when the model has loaded.
func (t *Tab) requestNewRun() {
	if t.session != nil {
		return
	}
	t.datasetPage.editor.saveCaption()
	t.deps.ActiveModel.RunWhenLoaded(func(isLoaded bool) {
		if isLoaded && t.session == nil {
			t.startNewRun()
		}
	})
}

// startNewRun starts the run that the config panel specifies.
func (t *Tab) startNewRun() {
	config, err := t.configPanel.parseConfig(t.deps.ActiveModel.Reference)
	config.DatasetDirectory = t.configPanel.resolveDatasetDirectory()
	if config.DatasetDirectory == "" {
		err = errors.New("there is no dataset yet; drop a directory of images here, or choose one")
	}
	t.deps.Notifier.ShowError(err)
	if err != nil {
		return
	}
	if config.DatasetDirectory != t.datasetPage.directory {
		t.datasetPage.openDirectory(config.DatasetDirectory)
	}
	runName := t.configPanel.nameField.Text()
	t.startSession(func(ctx context.Context, onStatus func(string)) (*training.Trainer, error) {
		deps := t.deps.newTrainingDependencies()
		// The displayed scan may be stale.
		data, err := training.ScanDataset(ctx, config.DatasetDirectory, deps.CacheDirectory, onStatus)
		if err != nil {
			return nil, err
		}
		plan, err := training.NewPlan(ctx, config, data, deps, onStatus)
		if err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return training.StartRun(t.findUnusedRunDirectory(runName, config.DatasetDirectory), plan)
	})
}

// findUnusedRunDirectory returns a path that does not exist. A blank runName defaults to the dataset's base name.
func (t *Tab) findUnusedRunDirectory(runName, datasetDirectory string) string {
	runName = cmp.Or(strings.TrimSpace(runName), filepath.Base(datasetDirectory))
	basePath := filepath.Join(t.deps.Config.Get().RunsDirectory, training.SanitizeFileName(runName))
	path := basePath
	for suffix := 2; ; suffix++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path = fmt.Sprint(basePath, "-", suffix)
	}
}

func (t *Tab) pauseSession() {
	t.session.isPaused.Store(true)
	t.runPage.updateStatus(t.session)
}

// resumeDisplayedRun continues the run on the Run page, whether it is paused or stopped.
func (t *Tab) resumeDisplayedRun() {
	if t.session != nil {
		t.session.isPaused.Store(false)
		t.runPage.updateStatus(t.session)
		return
	}
	t.resumeRun(t.runPage.runInfo.Directory)
}

func (t *Tab) resumeRun(runDirectory string) {
	t.deps.Notifier.ShowError(nil)
	t.startSession(func(ctx context.Context, onStatus func(string)) (*training.Trainer, error) {
		return training.ResumeRun(ctx, runDirectory, t.deps.newTrainingDependencies(), onStatus)
	})
}

func (t *Tab) startSession(createTrainer trainerFactory) {
	s := &session{}
	t.session = s
	t.updateEstimate()
	t.actionPanel.ShowProgress(0, "Scanning the dataset")
	t.runPage.updateStatus(s)
	s.cancel = t.trainingQueue.EnqueueJob(func(ctx context.Context) {
		trainer, err := t.runSession(ctx, s, createTrainer)
		widgets.RunOnUIThread(func() { t.handleSessionEnd(trainer, err) })
	})
}

// runSession runs on trainingQueue. It returns the closed trainer, or nil if none could be created.
func (t *Tab) runSession(ctx context.Context, s *session, createTrainer trainerFactory) (*training.Trainer, error) {
	callbacks := t.newCallbacks(s)
	// The empty job waits for pending caption writes.
	if err := t.datasetPage.ioQueue.RunWhenIdle(ctx, 0, func() error { return nil }); err != nil {
		return nil, err
	}
	trainer, err := createTrainer(ctx, callbacks.OnStatus)
	if err != nil {
		return trainer, err
	}
	defer trainer.Close()
	info := trainer.RunInfo
	warnings := trainer.Warnings
	widgets.RunOnUIThread(func() { t.handleSessionStart(s, info, warnings) })
	return trainer, t.runTraining(ctx, s, trainer, callbacks)
}

func (t *Tab) handleSessionStart(s *session, info training.RunInfo, warnings []string) {
	s.runInfo = info
	t.runPage.showRun(info, s)
	t.runPage.showWarning(strings.Join(warnings, " "))
	t.selectPage(runPageIndex)
	t.reloadPastRuns()
}

// handleSessionEnd receives a nil trainer if none could be created.
func (t *Tab) handleSessionEnd(trainer *training.Trainer, err error) {
	t.session = nil
	t.actionPanel.ShowIdleState()
	if !errors.Is(err, context.Canceled) {
		t.stoppedRun = nil
	} else if trainer != nil {
		t.offerResume(trainer.Directory)
	}
	if trainer != nil && trainer.Directory == t.runPage.runInfo.Directory {
		t.runPage.showRun(trainer.RunInfo, nil)
		if errors.Is(err, training.ErrDiverged) {
			t.runPage.showWarning(widgets.FormatError(err))
		}
	}
	t.runPage.updateStatus(nil)
	if err != nil {
		t.deps.Notifier.ShowError(err)
	} else {
		t.deps.Notifier.ShowSavedPath(trainer.ResultPath(), "Training has finished.")
	}
	t.reloadPastRuns()
	t.updateEstimate()
}
