package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"eddy/engine"
	"eddy/engine/pipeline"
	"eddy/engine/request"
)

// maxRunCount is the upper limit of --runs.
const maxRunCount = 1000

const benchHelp = `Benchmark a model on this computer: seconds per step and per image, and estimated VRAM or RAM.
It generates a one-step image to load the model, then the timed image, and saves neither.`

// A benchCommand is one invocation of `eddy bench`.
type benchCommand struct {
	*Program
	requestFlags
	imageCount    string
	runCount      string
	skipsDecoding bool
}

type benchReport struct {
	Device           string  `json:"device"`
	FirstStepSeconds float64 `json:"first_step"` // from the start of the command to the end of that step
	StepSeconds      float64 `json:"step"`       // the median over model evaluations
	DecodeSeconds    float64 `json:"decode"`
	TotalSeconds     float64 `json:"whole"`
	MemoryBytes      float64 `json:"memory"` // estimated
}

func (p *Program) newBenchCommand() *cobra.Command {
	c := &benchCommand{Program: p, requestFlags: newRequestFlags()}
	command := &cobra.Command{
		Use:     "bench",
		Short:   "Benchmark a model's speed, and estimate its VRAM or RAM",
		Long:    benchHelp,
		Example: "  eddy bench --model stable-diffusion-v1-5/stable-diffusion-v1-5 --steps 20",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return c.run(command.Context()) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	registerSettingFlags(command, c.settingValues, "prompt")
	flags.StringVar(&c.imageCount, "count", "1", "The `number` of images to time together.")
	flags.StringVar(&c.runCount, "runs", "1",
		"The `number` of timed runs. Above 1, a warm-up run comes first and medians are reported.")
	flags.BoolVar(&c.skipsDecoding, "steps-only", false, "Skip VAE decoding, and time one image.")
	c.model.registerFlags(command, p.getConfig().Preferences)
	return command
}

func (c *benchCommand) run(ctx context.Context) error {
	startTime := time.Now()
	imageCount, countErr := request.ParseImageCount(c.imageCount)
	runCount, runsErr := request.NewIntegerParser(1, maxRunCount)(c.runCount)
	if runsErr != nil {
		runsErr = newUsageErrorf("--runs %w", runsErr)
	}
	model, req, err := c.loadModelAndRequest(ctx, &c.requestFlags, countErr, runsErr)
	if err != nil {
		return err
	}
	defer model.Close()
	if !model.Info().Unconditional {
		req.Prompt = "a fox"
	}
	preparedModel, err := pipeline.PrepareModel(model, req)
	if err != nil {
		return err
	}
	req = preparedModel.Info().ResolveWeightPrecision(req)
	oneStepRequest := req
	oneStepRequest.Steps = 1
	coldTimestamps, err := c.recordTimestamps(ctx, model, oneStepRequest, imageCount)
	if err != nil {
		return err
	}
	report, err := c.measureRuns(ctx, model, req, imageCount, runCount)
	if err != nil {
		return err
	}
	report.Device = model.Info().Device
	report.FirstStepSeconds = coldTimestamps[1].Sub(startTime).Seconds()
	report.MemoryBytes = preparedModel.EstimateMemory(req.Size)
	return c.printReport(model.Info().Name, req, report)
}

// measureRuns returns the median StepSeconds, DecodeSeconds and TotalSeconds of runCount runs of imageCount images,
// each with its own seed. If runCount exceeds 1, an untimed warm-up run comes first. model must not come from a
// modelcache.ModelCache, which would skip the prompt encoding.
func (c *benchCommand) measureRuns(
	ctx context.Context, model engine.Model, req request.Request, imageCount, runCount int,
) (benchReport, error) {
	warmUpCount := min(1, runCount-1)
	var stepSeconds, decodeSeconds, totalSeconds []float64
	for runIndex := range warmUpCount + runCount {
		timestamps, err := c.recordTimestamps(ctx, model, req.AdvanceSeed(runIndex*imageCount), imageCount)
		if err != nil {
			return benchReport{}, err
		}
		if runIndex < warmUpCount {
			continue
		}
		intervals := computeIntervals(timestamps)
		lastIndex := len(intervals) - 1
		stepSeconds = append(stepSeconds, computeMedian(intervals[:lastIndex]))
		decodeSeconds = append(decodeSeconds, intervals[lastIndex])
		totalSeconds = append(totalSeconds, timestamps[lastIndex+1].Sub(timestamps[0]).Seconds())
	}
	return benchReport{
		StepSeconds:   computeMedian(stepSeconds),
		DecodeSeconds: computeMedian(decodeSeconds),
		TotalSeconds:  computeMedian(totalSeconds),
	}, nil
}

// recordTimestamps runs req, and returns the times of its start, of the end of each model evaluation, and of its end.
func (c *benchCommand) recordTimestamps(
	ctx context.Context, model engine.Model, req request.Request, imageCount int,
) ([]time.Time, error) {
	defer c.clearStatus()
	timestamps := []time.Time{time.Now()}
	newCallbacks := func(imageIndex int) pipeline.Callbacks {
		return pipeline.Callbacks{
			OnEvaluation: func() { timestamps = append(timestamps, time.Now()) },
			OnProgress:   c.newProgressCallback(imageIndex, imageCount),
		}
	}
	var err error
	if c.skipsDecoding {
		_, err = pipeline.SampleLatents(ctx, model, req, newCallbacks(0))
	} else {
		discardResult := func(int, pipeline.GenerationResult) error { return nil }
		err = pipeline.GenerateImagesWithoutHashes(ctx, model, req, imageCount, newCallbacks, discardResult)
	}
	return append(timestamps, time.Now()), err
}

func (c *benchCommand) printReport(modelName string, req request.Request, report benchReport) error {
	formatSeconds := func(seconds float64) string { return fmt.Sprintf("%.3g s", seconds) }
	caption := req.FormatCaption(func(setting request.Setting) bool { return setting.Key != "seed" })
	return c.printResult(report,
		newRow("device", report.Device),
		newRow("image", modelName+" · "+caption),
		newRow("start to first step's end", formatSeconds(report.FirstStepSeconds)),
		newRow("step", formatSeconds(report.StepSeconds)),
		newRow("decoding", formatSeconds(report.DecodeSeconds)),
		newRow("in all", formatSeconds(report.TotalSeconds)),
		newRow("memory planned", humanize.Bytes(uint64(report.MemoryBytes))),
	)
}

// computeIntervals returns the seconds between consecutive timestamps.
func computeIntervals(timestamps []time.Time) []float64 {
	intervals := make([]float64, len(timestamps)-1)
	for i := range intervals {
		intervals[i] = timestamps[i+1].Sub(timestamps[i]).Seconds()
	}
	return intervals
}

// computeMedian returns the lower median of values, or 0 if there are none.
func computeMedian(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return sorted[(len(sorted)-1)/2]
}
