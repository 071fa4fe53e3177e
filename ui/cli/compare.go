package cli

import (
	"context"
	"errors"
	"image"

	"github.com/spf13/cobra"

	"eddy/engine/modelcache"
	"eddy/engine/sweep"
)

const compareHelp = `Run an X/Y plot (parameter sweep): generate one image for each CFG scale (w), or for each value of
any other setting, and save them as a labeled image grid.

A list is written 1,2,4 or "1 2 4"; "1-9 (+2)" with a step; "1-9 [5]" with a count;
or "all" for every option of a setting. A list of reference images is written none,a.png,a.png+b.png.`

const compareExamples = `  eddy compare "a fox" -w 1,2,4,8 --rows sampler=euler,heun -o grid.png
  eddy compare --prompts prompts.txt --seeds 0-99 --cells results --shard 3/8`

// A compareCommand is one invocation of `eddy compare`.
type compareCommand struct {
	*Program
	requestFlags
	guidanceScaleLists []string
	columnAxes         []string
	rowAxes            []string
	promptsPaths       []string
	seedLists          []string
	output             string
	cellDirectory      string
	shard              string
}

func (p *Program) newCompareCommand() *cobra.Command {
	c := &compareCommand{Program: p, requestFlags: newRequestFlags()}
	command := &cobra.Command{
		Use:     "compare [PROMPT]",
		Short:   "Generate an image grid (X/Y plot) over the CFG scale (w) or any other setting",
		Long:    compareHelp,
		Example: compareExamples,
		Args:    allowOneArgument("prompt"),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				c.settingValues["prompt"] = args[0]
			}
			return c.run(command.Context())
		},
	}
	c.registerFlags(command)
	return command
}

func (c *compareCommand) registerFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&c.guidanceScaleLists, "guidance", "w", nil,
		"The `list` of CFG scales (w), one per column."+describeFlagAlias("guidance")+
			"\n(default \""+sweep.DefaultGuidanceScales+"\", or distilled guidance if the model has it)")
	flags.StringArrayVar(&c.rowAxes, "rows", nil,
		"The Y axis, as `SETTING=LIST`: any setting below, prompt or model. Separate prompts with |.")
	flags.StringArrayVar(&c.columnAxes, "columns", nil, "The X axis, as `SETTING=LIST`, instead of the CFG scale.")
	flags.StringVarP(&c.output, "output", "o", "",
		"The `path` of the image grid: a .png file or a directory.\n"+
			"The default is the gallery, or no grid with --cells.")
	flags.StringVar(&c.cellDirectory, "cells", "",
		"A `directory` for each cell's image and a CSV table. Existing cells are skipped.")
	flags.StringArrayVar(&c.promptsPaths, "prompts", nil,
		"A `file` with a prompt on each line. The sweep is repeated for each.")
	flags.StringArrayVar(&c.seedLists, "seeds", nil, "A `list` of seeds. The sweep is repeated for each.")
	flags.StringVar(&c.shard, "shard", "",
		"Generate only shard `I/N` of the rows, with --cells. I may count from 0 or from 1.")
	registerSettingFlags(command, c.settingValues, "prompt", "guidance")
	c.parameterImport.registerFlag(command)
	c.model.registerFlags(command, c.getConfig().Preferences)
}

func (c *compareCommand) run(ctx context.Context) error {
	mask, err := importInputImages(c.settingValues)
	if err != nil {
		return err
	}
	definition, sweepErr := c.parseSweep(ctx)
	selectedShard, shardErr := c.parseShard()
	output, outputErr := c.parseOutputPath(c.output, 1)
	loadModel, deviceErr := c.model.newModelLoader(c.ModelLoader)
	if err := errors.Join(sweepErr, shardErr, outputErr, deviceErr); err != nil {
		return err
	}
	run := sweepRun{
		Program:         c.Program,
		parameterImport: c.parameterImport,
		modelCache:      &modelcache.ModelCache{Loader: loadModel},
		shard:           selectedShard,
		cellDirectory:   sweep.CellDirectory(c.cellDirectory),
		cellImages:      map[sweep.Cell]image.Image{},
	}
	defer run.modelCache.Close()
	defer run.closeCheckpoint()
	if c.output != "" || c.cellDirectory == "" {
		run.gridOutput = &output
	}
	if err := run.preparePlan(ctx, definition, mask); err != nil {
		return err
	}
	err = run.generateCells(ctx)
	return errors.Join(err, run.writeResults(err == nil))
}
