//go:build !nogui

// Screenshots captures the manual's images of the window. It runs the program in an empty home, and uses each tab.
// `make screenshots` runs it from the top of the source tree, on a display of its own.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/fsutil"
	"eddy/engine/storage"
	"eddy/models"
	"eddy/ui"
	"eddy/ui/cli"
	"eddy/ui/prefs"
)

const width, height = 1280, 800 // of the display too

var prompts = []string{
	"a hedgehog", "a purple octopus on yellow", "an owl on green", "a blue teapot on pink",
	"a strawberry", "a penguin on teal", "a cactus on orange", "a whale on white",
	"a sunflower on blue", "a robot on gray", "a turtle on yellow", "a panda on pink",
	"a snail on green", "a flamingo on blue", "a tulip", "a crab on teal",
	"a ghost on purple", "a lion on white", "a parrot on yellow", "a koala on orange",
	"a dragon on pink", "a duck on blue", "a butterfly", "a frog on purple",
	"a unicorn on teal", "a fox",
}

func main() {
	home, err := os.MkdirTemp("", "home")
	panicOnError(err)
	defer os.RemoveAll(home)
	subdirectories := map[string]string{"HOME": "", "EDDY_HOME": "eddy", "HF_HUB_CACHE": ".cache/huggingface/hub"}
	for name, subdirectory := range subdirectories {
		panicOnError(os.Setenv(name, filepath.Join(home, subdirectory)))
	}
	config := appconfig.LoadConfig()
	storage.Configure(config)
	store := prefs.Open(config.ConfigDirectory)
	store.Theme = "dark"
	store.WindowWidth = width
	store.WindowHeight = height
	store.CompareForms[models.BuiltInModelName] = prefs.FormState{Values: map[string]string{"seed": "1"}}
	store.ScheduleSave()
	panicOnError(store.Flush())

	ctx, quit := context.WithCancel(context.Background())
	generateImages(ctx, filepath.Join(home, "ink"))
	go func() {
		defer quit()
		captureTabs(waitForWindow())
	}()
	runProgram(ctx)
}

func captureTabs(d driver) {
	d.waitForText("Running on")
	d.fillField("Prompt", "a rocket on a blue background")
	d.runJob()
	d.saveScreenshot("generate")

	d.tapButton("Compare")
	d.fillField("Prompt", "a fox on blue")
	d.selectOption("Y axis", "Guidance method")
	d.runJob()
	d.saveScreenshot("compare")

	d.tapButton("Gallery")
	d.waitForText(fmt.Sprint(len(prompts)+2, " images"))
	d.selectTile(2)
	d.saveScreenshot("gallery")

	d.tapButton("Lab")
	d.selectOption("Experiment", "Classifier and classifier-free")
	d.waitForText("t = 1.00")
	d.saveScreenshot("lab")

	d.tapButton("Train")
	d.fillField("Dataset", "~/ink")
	d.fillField("Steps", "200")
	d.runJob()
	d.dismissBanner() // it shows the temporary home
	d.saveScreenshot("train")

	d.tapButton("Models")
	d.tapButton("Catalog")
	d.saveScreenshot("models")
}

// generateImages fills the gallery, and writes a captioned grayscale copy of each image to datasetDirectory.
func generateImages(ctx context.Context, datasetDirectory string) {
	for i, prompt := range prompts {
		runProgram(ctx, "generate", prompt, "--seed", fmt.Sprint(i))
		outputDirectory := appconfig.LoadConfig().OutputDirectory
		generated, err := imaging.Open(filepath.Join(outputDirectory, fsutil.ListByModTime(outputDirectory)[0].Name()))
		panicOnError(err)
		name := filepath.Join(datasetDirectory, prompt)
		panicOnError(fsutil.WriteFileAtomic(name+".txt", fsutil.NewBytesWriteFunc([]byte(prompt))))
		panicOnError(imaging.Save(imaging.AdjustSigmoid(imaging.Grayscale(generated), 0.45, 7), name+".png"))
	}
}

func runProgram(ctx context.Context, args ...string) {
	loader := models.NewLoader(os.DirFS("assets/starter/model"), appconfig.LoadConfig())
	program := cli.Program{
		ModelLoader: loader,
		Stdout:      io.Discard,
		Stderr:      os.Stderr,
		RunWindow:   ui.Window{ModelLoader: loader}.Run,
	}
	if status := program.Run(ctx, append(args, "--device=cpu")); status != 0 {
		panic(fmt.Sprint("eddy ", args, " ended with status ", status))
	}
}

func panicOnError(err error) {
	if err != nil {
		panic(err)
	}
}
