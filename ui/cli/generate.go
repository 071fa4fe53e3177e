package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"eddy/engine"
	"eddy/engine/gallery"
	"eddy/engine/memoryplan"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/models/filematch"
)

const generateHelp = `Generate images, and print the path of each.

  txt2img      PROMPT
  img2img      PROMPT --image FILE, with --strength as the denoising strength
  inpainting   PROMPT --image FILE --mask FILE
  hires fix    any of these with --upscale FACTOR

An omitted setting takes the model's default, and the seed is random.`

const generateExamples = `  eddy generate "a fox" -o fox.png
  eddy generate "a purple octopus on yellow" -w 3 --sampler heun --count 4 -o octopuses
  eddy generate "an owl" --image fox.png --denoising-strength 0.6`

// A generateCommand is one invocation of `eddy generate`.
type generateCommand struct {
	*Program
	requestFlags
	output      string
	imageCount  string // per prompt
	promptsPath string
}

type generateReport struct {
	Device          string        `json:"device"`
	PeakMemoryBytes float64       `json:"memory"` // estimated
	Warnings        []string      `json:"notes"`
	Images          []imageReport `json:"pictures"`
}

type imageReport struct {
	Path    string  `json:"path"`
	Seconds float64 `json:"seconds"`
	gallery.GenerationParameters
}

func (p *Program) newGenerateCommand() *cobra.Command {
	c := &generateCommand{Program: p, requestFlags: newRequestFlags()}
	command := &cobra.Command{
		Use:     "generate [PROMPT]",
		Short:   "Generate images (txt2img, img2img, inpainting, hires fix), and print the path of each",
		Long:    generateHelp,
		Example: generateExamples,
		Args:    allowOneArgument("prompt"),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 && c.promptsPath != "" {
				return newUsageErrorf("provide a prompt or --prompts, not both")
			}
			if len(args) == 1 {
				c.settingValues["prompt"] = args[0]
			}
			return c.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&c.output, "output", "o", "",
		"The `path` of a .png file or a directory. The default is the gallery.")
	registerSettingFlags(command, c.settingValues, "prompt")
	flags.StringVar(&c.imageCount, "count", "1", "The `number` of images. Each takes the next seed.")
	c.parameterImport.registerFlag(command)
	flags.StringVar(&c.promptsPath, "prompts", "", "A `file` with a prompt on each line, instead of PROMPT.")
	c.model.registerFlags(command, p.getConfig().Preferences)
	return command
}

func (c *generateCommand) run(ctx context.Context) error {
	imageCount, countErr := request.ParseImageCount(c.imageCount)
	promptLines, promptsErr := c.readPromptLines()
	output, outputErr := c.parseOutputPath(c.output, imageCount*max(1, len(promptLines)))
	isSeedProvided := c.settingValues["seed"] != ""
	model, req, err := c.loadModelAndRequest(ctx, &c.requestFlags, countErr, promptsErr, outputErr)
	if err != nil {
		return err
	}
	defer model.Close()
	if err := output.ensureWritable(); err != nil {
		return err
	}
	requests := []request.Request{req}
	if promptLines != nil {
		requests, err = pipeline.ExpandPromptLines(model, req, promptLines, isSeedProvided)
		if err != nil {
			return err
		}
	}
	report, err := c.generateImages(ctx, model, requests, imageCount, output)
	return errors.Join(err, c.printResult(report))
}

func (c *generateCommand) readPromptLines() ([]request.PromptLine, error) {
	if c.promptsPath == "" {
		return nil, nil
	}
	return request.ReadPrompts(c.promptsPath)
}

// generateImages generates imageCount images for each of requests.
// After an error, the report lists the images that were saved before it.
func (c *generateCommand) generateImages(
	ctx context.Context, model engine.Model, requests []request.Request, imageCount int, output outputPath,
) (generateReport, error) {
	defer c.clearStatus()
	info := model.Info()
	report := generateReport{Device: info.Device, Images: []imageReport{}}
	report.Warnings = c.printWarnings(c.parameterImport.parameters.Unsupported...)
	filematch.RecordUsedPaths(c.ModelLoader, c.model.reference, requests[0])
	onResult := func(_ int, result pipeline.GenerationResult) error {
		return c.saveResult(result, info.Name, output, &report)
	}
	for requestIndex, req := range requests {
		preparedModel, err := pipeline.PrepareModel(model, req)
		if err != nil {
			return report, err
		}
		c.printMessage("Using %s on the %s, seed %d.", info.Name, info.Device, req.Seed)
		report.Warnings = append(report.Warnings, c.printWarnings(pipeline.CollectWarnings(preparedModel, req)...)...)
		report.PeakMemoryBytes = max(report.PeakMemoryBytes, memoryplan.EstimatePeakMemory(preparedModel, req))
		newCallbacks := func(imageIndex int) pipeline.Callbacks {
			onProgress := c.newProgressCallback(requestIndex*imageCount+imageIndex, len(requests)*imageCount)
			return pipeline.Callbacks{OnProgress: onProgress}
		}
		if err := pipeline.GenerateImages(ctx, model, req, imageCount, newCallbacks, onResult); err != nil {
			return report, err
		}
	}
	return report, nil
}

// saveResult saves an image, prints its path and adds it to report.
func (c *generateCommand) saveResult(
	result pipeline.GenerationResult, modelName string, output outputPath, report *generateReport,
) error {
	c.clearStatus()
	hashWarnings := c.parameterImport.verifyModelHash(result.Hashes)
	report.Warnings = append(report.Warnings, c.printWarnings(hashWarnings...)...)
	parameters := gallery.GenerationParameters{Model: modelName, Request: result.Request, Hashes: result.Hashes}
	generated := gallery.GeneratedImage{GenerationParameters: parameters, Image: result.Image}
	path, err := output.saveImage(result.Prompt, generated.EncodePNG, len(report.Images))
	if err != nil {
		return err
	}
	report.Images = append(report.Images, imageReport{
		Path:                 path,
		Seconds:              result.Duration.Seconds(),
		GenerationParameters: parameters,
	})
	c.printPath(path)
	return nil
}

// newProgressCallback returns a callback that shows the progress of one of imageCount images in the status line.
func (p *Program) newProgressCallback(imageIndex, imageCount int) func(pipeline.Progress) {
	return func(progress pipeline.Progress) { p.setStatus(progress.FormatProgress(imageIndex, imageCount)) }
}
