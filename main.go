// Eddy generates images with flow and diffusion models. With no arguments it opens its window.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"eddy/assets/starter"
	"eddy/engine/appconfig"
	"eddy/engine/storage"
	"eddy/models"
	"eddy/ui"
	"eddy/ui/cli"
	"eddy/ui/console"
	"eddy/ui/logging"
	"eddy/ui/sleepinhibit"
)

func main() {
	config := appconfig.LoadConfig()
	storage.Configure(config)
	loader := models.NewLoader(starter.ModelFS(), config)
	log.SetOutput(logging.Writer{Config: config, Hub: loader.Hub}) // libraries log there too
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl+C ends the process at once
	stdout, stderr := console.OpenStreams()
	program := cli.Program{
		ModelLoader:  loader,
		Stdout:       stdout,
		Stderr:       stderr,
		RunWindow:    ui.Window{ModelLoader: loader}.Run,
		InhibitSleep: sleepinhibit.InhibitSleep,
	}
	os.Exit(program.Run(ctx, os.Args[1:]))
}
