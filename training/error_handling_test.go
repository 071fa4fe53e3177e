package training

import (
	"bytes"
	"errors"
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/fsutil"
	"eddy/engine/weights"
)

func TestSubdirectoryNamesAreSanitizedIntoClassNames(t *testing.T) {
	directory := createDataset(t)
	for _, name := range []string{"more/RED", "a|b", "<lora:x:1>", "7", "."} {
		path := filepath.Join(directory, name, "copy.png")
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil { // Windows forbids some of the names
			t.Skipf("the file system rejects the name %q", name)
		}
		must(0, fsutil.WriteFileAtomic(path, fsutil.NewOSDirectory(directory).NewCopyWriteFunc("red/0.png")))
	}
	plan := must(planRun(t, directory, "", "method", MethodScratch, "samples", "", "steps", "1", "batch", "2"))
	expected := []string{"7", "RED", "a b", "blue"}
	if actual := plan.ModelInfo().SupportedSubjects; !slices.Equal(actual, expected) {
		t.Errorf("classes = %q, expected %q", actual, expected)
	}
	must(0, startRun(t, plan).Train(t.Context(), Callbacks{}))
}

func TestRunSkipsTruncatedImageAndSystemFiles(t *testing.T) {
	directory := createDataset(t)
	var jpeg bytes.Buffer
	must(0, imaging.Encode(&jpeg, imaging.New(32, 32, color.White), imaging.JPEG))
	for _, name := range []string{"truncated.jpg", "._a.jpg", ".DS_Store", "Thumbs.db"} {
		writeFile(filepath.Join(directory, "red", name), jpeg.Bytes()[:jpeg.Len()-8])
	}
	trainer := startRun(t, must(planRun(t, directory, "tiny-flux", "steps", "1", "batch", "10")))
	if err := trainer.Train(t.Context(), Callbacks{}); err != nil || !trainer.IsDone() {
		t.Errorf("error = %v, expected a finished run", err)
	}
	imageCount := len(trainer.Dataset.Images)
	skipped := trainer.Dataset.Skipped
	if imageCount != 10 || len(skipped) != 1 || filepath.Base(skipped[0].Path) != "truncated.jpg" {
		t.Errorf("image count = %d, skipped = %v; expected 10 and truncated.jpg", imageCount, skipped)
	}
}

func TestNewPlanRejectsUnknownClass(t *testing.T) {
	directory := createDataset(t)
	modelPath := must(must(planRun(t, directory, "", "method", MethodScratch)).ensureUntrainedModel())
	must(0, os.Rename(filepath.Join(directory, "red"), filepath.Join(directory, "green")))
	_, err := planOnDevice(t, device.NewCPU(), Config{DatasetDirectory: directory, Model: modelPath})
	assertErrorContains(t, err, filepath.Join(directory, "green"))
}

func TestRunFinishesAfterCacheIsDeleted(t *testing.T) {
	directory := createDataset(t)
	deleteCache := func(Progress) { os.RemoveAll(filepath.Join(appconfig.LoadConfig().CacheDirectory, "training")) }
	for _, run := range []runCase{newRunCase("tiny-flux"), newRunCase("", "method", MethodScratch, "batch", "2")} {
		trainer := startRun(t, must(run.planRun(t, directory, "steps", "3", "checkpoints", "2", "samples", "red")))
		err := trainer.Train(t.Context(), Callbacks{OnProgress: deleteCache})
		if err != nil || !trainer.IsDone() {
			t.Errorf("%v: error = %v, expected a finished run", run, err)
		}
	}
}

func TestLearningRateOf1000StopsRunAndSavesNoDivergedState(t *testing.T) {
	directory := createDataset(t)
	runs := []runCase{newRunCase("tiny-flux"), newRunCase("tiny-sd1"), newRunCase("", "method", MethodScratch)}
	for _, run := range runs {
		trainer := startRun(t, must(run.planRun(t, directory, "rate", "1000", "steps", "200", "samples", "red")))
		err := trainer.Train(t.Context(), Callbacks{})
		if !errors.Is(err, ErrDiverged) || !strings.Contains(err.Error(), "learning rate") || trainer.Step > 20 {
			t.Errorf("%v: error at step %d = %v, expected ErrDiverged by step 20", run, trainer.Step, err)
		}
		stateFile := must(weights.OpenPath(filepath.Join(trainer.Directory, stateFileName)))
		for name, values := range must(weights.ReadAll(stateFile)) {
			if !values.IsFinite() {
				t.Errorf("%s was saved with NaN", name)
			}
		}
		trainer.Close()
		resumedStep := must(resumeRun(t, trainer.Directory)).Step
		if checkpoints := trainer.ListCheckpoints(); resumedStep != 0 || len(checkpoints) != 1 {
			t.Errorf("%v: step = %d, checkpoints = %v; expected only step 0", run, resumedStep, checkpoints)
		}
	}
}

func TestInvalidRunIsRejectedBeforeTraining(t *testing.T) {
	directory := createDataset(t)
	for expected, run := range map[string]runCase{
		"multiple of 8":         newRunCase("tiny-flux", "size", "20"),
		"only to the method":    newRunCase("tiny-flux", "objective", "ddpm"),
		"diffusers directory":   newRunCase("tiny-sd2", "method", MethodFull),
		"trigger words do not":  newRunCase("", "method", MethodScratch, "trigger", "x"),
		"no class":              newRunCase("", "method", MethodScratch, "samples", "green"),
		"of memory":             newRunCase("tiny-sd1", "batch", "4096", "size", "4096"),
		"learning rate must be": newRunCase("tiny-flux", "rate", "-1"),
	} {
		_, err := run.planRun(t, directory)
		assertErrorContains(t, err, expected)
	}
	plan := must(planRun(t, directory, "tiny-flux"))
	for expected, runDirectory := range map[string]string{
		"does not write": filepath.Join(directory, "run"),
		"not empty":      "testdata",
		"< or >":         "a>b, c",
	} {
		_, err := StartRun(runDirectory, plan)
		assertErrorContains(t, err, expected)
	}
}
