package cli

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"eddy/training"
)

const trainHelp = `Train a LoRA, fine-tune a model or train one from scratch, and print the path of the result.
DATASET is a directory of images, with optional captions.

An omitted setting, such as the learning rate, takes a default that suits the model.
Ctrl+C saves a checkpoint, from which --resume continues.`

const trainExamples = `  eddy train sketches -o runs/sketch
  eddy train photos -o runs/rex --model dreamshaper_8 --trigger rex
  eddy train digits -o runs/digits --method scratch
  eddy train --resume runs/rex
  eddy train photos --check`

const (
	maxDatasetWarningCount = 10   // printed at the start of a run
	stepTimeWindow         = 1000 // the number of recent steps from which step_seconds is computed
)

// A trainCommand is one invocation of `eddy train`.
type trainCommand struct {
	*Program
	model           modelFlags
	settingValues   map[string]string // the provided training options, unparsed, by key
	outputDirectory string
	resumeDirectory string
	checksDataset   bool
}

func (p *Program) newTrainCommand() *cobra.Command {
	c := &trainCommand{Program: p, settingValues: map[string]string{}}
	command := &cobra.Command{
		Use:     "train DATASET -o RUN",
		Short:   "Train a LoRA or fine-tune a model on a dataset of images, and print the path of the result",
		Long:    trainHelp,
		Example: trainExamples,
		Args:    allowOneArgument("dataset directory"),
		RunE: func(command *cobra.Command, args []string) error {
			return c.run(command.Context(), args, command.Flags().Changed("model"))
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&c.outputDirectory, "output", "o", "",
		"A new `directory` for the run: its checkpoints, sample images and result.")
	flags.StringVar(&c.resumeDirectory, "resume", "", "Resume the run in this `directory`.")
	flags.BoolVar(&c.checksDataset, "check", false, "Report on the dataset's images and captions, without training.")
	for _, option := range training.Options {
		registerSettingFlag(command, option.Setting, c.settingValues)
	}
	c.model.registerFlags(command, p.getConfig().Preferences)
	return command
}

func (c *trainCommand) run(ctx context.Context, args []string, isModelProvided bool) error {
	definesNewRun := len(args) > 0 || len(c.settingValues) > 0 || c.outputDirectory != "" || isModelProvided
	switch {
	case c.resumeDirectory != "" && (definesNewRun || c.checksDataset):
		return newUsageErrorf(
			"a run is resumed with its saved dataset and settings; provide --resume alone, or with --device")
	case c.resumeDirectory != "":
		return c.resumeRun(ctx)
	case len(args) == 0:
		return newUsageErrorf("expected a dataset directory, or --resume RUN")
	case c.checksDataset:
		return c.checkDataset(ctx, args[0])
	}
	return c.startRun(ctx, args[0], isModelProvided)
}

func (c *trainCommand) startRun(ctx context.Context, datasetDirectory string, isModelProvided bool) error {
	config := training.Config{DatasetDirectory: datasetDirectory, Model: c.model.reference}
	config, configErr := config.WithSettings(c.settingValues)
	loadModel, deviceErr := c.model.newModelLoader(c.ModelLoader)
	switch {
	case configErr != nil || deviceErr != nil:
		return errors.Join(configErr, deviceErr)
	case c.outputDirectory == "":
		return newUsageErrorf("expected a new directory for the run, as in -o runs/sketch")
	case config.Method == training.MethodScratch && isModelProvided:
		return newUsageErrorf("training from scratch starts from no model; omit --model")
	}
	defer c.clearStatus()
	deps := training.NewDependencies(c.ModelLoader, loadModel)
	scanned, err := training.ScanDataset(ctx, datasetDirectory, deps.CacheDirectory, c.setStatus)
	if err != nil {
		return err
	}
	plan, err := training.NewPlan(ctx, config, scanned, deps, c.setStatus)
	if err != nil {
		return err
	}
	trainer, err := training.StartRun(c.outputDirectory, plan)
	if err != nil {
		return err
	}
	return c.runTrainer(ctx, trainer)
}

func (c *trainCommand) resumeRun(ctx context.Context) error {
	loadModel, err := c.model.newModelLoader(c.ModelLoader)
	if err != nil {
		return err
	}
	deps := training.NewDependencies(c.ModelLoader, loadModel)
	trainer, err := training.ResumeRun(ctx, c.resumeDirectory, deps, c.setStatus)
	c.clearStatus()
	if err != nil {
		return err
	}
	return c.runTrainer(ctx, trainer)
}

// runTrainer trains to the last step, prints the result and closes trainer.
func (c *trainCommand) runTrainer(ctx context.Context, trainer *training.Trainer) error {
	defer trainer.Close()
	c.clearStatus()
	c.printDatasetWarnings(trainer.Dataset, maxDatasetWarningCount)
	warnings := c.printWarnings(trainer.Warnings...)
	if err := c.printEstimate(ctx, trainer); err != nil {
		return err
	}
	medianStepSeconds, err := c.trainWithProgress(ctx, trainer)
	if errors.Is(err, context.Canceled) {
		// %q would double the backslashes of a Windows path.
		c.printMessage(`To resume: eddy train --resume "%s"`, trainer.Directory)
	}
	if err != nil {
		return err
	}
	c.printPath(trainer.ResultPath())
	return c.printResult(map[string]any{
		"path":         trainer.ResultPath(),
		"settings":     trainer.Config,
		"notes":        warnings,
		"checkpoints":  trainer.ListCheckpoints(),
		"validation":   trainer.History.ValidationResults,
		"step_seconds": medianStepSeconds,
	})
}

func (c *trainCommand) printEstimate(ctx context.Context, trainer *training.Trainer) error {
	totalSeconds, err := trainer.EstimateSeconds(ctx)
	if err != nil {
		return err
	}
	remainingSeconds := totalSeconds * float64(trainer.StepCount-trainer.Step) / float64(trainer.StepCount)
	remainingTime := time.Duration(remainingSeconds * float64(time.Second))
	c.printMessage("Training on %s on the %s, from step %d to %d: about %s and %s of memory.",
		english.Plural(len(trainer.Dataset.Images), "image", ""), trainer.ModelInfo().Device,
		trainer.Step, trainer.StepCount,
		remainingTime.Round(time.Second), humanize.Bytes(uint64(trainer.EstimatedMemoryBytes)))
	return nil
}

func (c *trainCommand) trainWithProgress(
	ctx context.Context, trainer *training.Trainer,
) (medianStepSeconds float64, err error) {
	defer c.clearStatus()
	var stepSeconds []float64
	err = trainer.Train(ctx, training.Callbacks{
		OnStatus: c.setStatus,
		OnProgress: func(progress training.Progress) {
			windowStart := max(0, len(stepSeconds)-stepTimeWindow)
			stepSeconds = append(stepSeconds[windowStart:], progress.StepSeconds)
			c.setStatus(progress.String())
		},
		OnCheckpoint: func(checkpoint training.Checkpoint) {
			c.clearStatus()
			if checkpoint.Path != "" {
				c.printMessage("Step %d of %d, loss %.3g: %s",
					checkpoint.Step, trainer.StepCount, trainer.History.ComputeRecentLoss(), checkpoint.Path)
			}
		},
	})
	return computeMedian(stepSeconds), err
}
