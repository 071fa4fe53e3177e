// Package cli implements Eddy's commands.
//
// Scripts depend on the command and flag names, the exit statuses, the JSON keys and the results on standard output.
// Progress, warnings and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/imagestore"
	"eddy/engine/modelcache"
	"eddy/engine/request"
	"eddy/models"
	"eddy/models/hub"
)

// A Program holds the dependencies of the commands.
type Program struct {
	ModelLoader    models.Loader
	Stdout, Stderr io.Writer
	// RunWindow shows the window until it is closed. If modelName is "", it starts with the most recently used model.
	RunWindow func(ctx context.Context, modelName string, loadModel modelcache.ModelLoader) error
	// InhibitSleep, if set, prevents system sleep until its context is done.
	InhibitSleep func(context.Context)

	printsJSON bool
}

func (p *Program) getConfig() appconfig.Config { return p.ModelLoader.Config.Get() }

// The exit statuses.
const (
	exitSuccess    = 0
	exitFailure    = 1
	exitUsageError = 2
)

// Run executes the command line args, and returns the exit status.
func (p *Program) Run(ctx context.Context, args []string) int {
	cobra.MousetrapHelpText = "" // a double click on Windows must open the window
	inhibitCtx, stopInhibiting := context.WithCancel(ctx)
	defer stopInhibiting()

	root := p.newRootCommand()
	isParsed := false
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		isParsed = true
		imagestore.RestrictPermissions()
		if command == root {
			return // the window inhibits sleep only while a job runs
		}
		if p.InhibitSleep != nil {
			go p.InhibitSleep(inhibitCtx)
		}
		if selector, _ := command.Flags().GetString("device"); selector == string(device.Auto) {
			p.printCUDAHint()
		}
	}
	root.SetArgs(append([]string{}, args...)) // for nil, cobra would read os.Args
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)

	command, err := root.ExecuteContextC(hub.WithDelayListener(ctx, p.printRetryDelay))
	switch {
	case err == nil:
		return exitSuccess
	case errors.Is(err, context.Canceled):
		p.printMessage("eddy: stopped")
		return exitFailure
	case !isParsed:
		p.printMessage("eddy: %v\nRun `%s --help` for usage.", err, command.CommandPath())
		return exitUsageError
	}
	p.printMessage("eddy: %v", err)
	if _, isValidationError := errors.AsType[request.ValidationError](err); isValidationError {
		return exitUsageError
	}
	return exitFailure
}

func (p *Program) newRootCommand() *cobra.Command {
	var flags modelFlags
	root := &cobra.Command{
		Use: "eddy",
		Short: "Eddy generates images with diffusion and flow models (txt2img, img2img, inpainting, hires fix),\n" +
			"and trains LoRAs and models. With no command, it opens its window.",
		Version:       engine.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			loadModel, err := flags.newModelLoader(p.ModelLoader)
			if err != nil {
				return err
			}
			if !command.Flags().Changed("model") {
				flags.reference = ""
			}
			return p.RunWindow(command.Context(), flags.reference, loadModel)
		},
	}
	flags.registerFlags(root, p.getConfig().Preferences)
	root.PersistentFlags().BoolVar(&p.printsJSON, "json", false, "Print the result as JSON.")
	root.AddCommand(
		p.newGenerateCommand(),
		p.newCompareCommand(),
		p.newTrainCommand(),
		p.newBenchCommand(),
		p.newInfoCommand(),
		p.newModelsCommand(),
		p.newDevicesCommand(),
		p.newSetupCommand(),
		p.newInitImagesCommand(),
	)
	root.SetGlobalNormalizationFunc(resolveFlagAlias)
	return root
}

// allowOneArgument rejects a second argument, and names its most common cause. noun describes the argument.
func allowOneArgument(noun string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("expected one %s but got %d; put it in quotes if it contains spaces", noun, len(args))
		}
		return nil
	}
}

// requireOneArgument is like allowOneArgument, but also rejects a missing argument.
func requireOneArgument(noun string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("expected one %s", noun)
		}
		return allowOneArgument(noun)(command, args)
	}
}

// newUsageErrorf formats an error for which Run returns exitUsageError.
func newUsageErrorf(format string, args ...any) error {
	return request.NewValidationError(fmt.Errorf(format, args...))
}
