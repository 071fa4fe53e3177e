//go:build linux && !nogui

package main

import (
	"bytes"
	"image"
	"image/png"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/timetest"
	"eddy/training"
	"eddy/ui/prefs"
)

func TestWindowGeneratesCancelsAndCloses(t *testing.T) {
	d := startIsolatedWindow(t)
	d.fillField("prompt", promptPosition, "a fox")
	d.fillField("steps", stepsPosition, "10000")
	d.sendInputAndWait("key ctrl+Return")
	d.waitUntil("the run to start", d.isButtonShown("Stop"))

	d.fillField("prompt", promptPosition, "an owl")
	d.fillField("steps", stepsPosition, "8")
	if !d.isButtonShown("Stop")() {
		t.Fatal("the window handled no key until the run had ended")
	}
	d.click("170 547")
	d.waitUntil("the run to stop", d.isButtonShown("Generate"))

	d.sendInputAndWait("key ctrl+Return")
	outputDirectory := appconfig.LoadConfig().OutputDirectory
	d.waitUntil("the image", func() bool { return len(gallery.ListRecentImages(outputDirectory, 1)) == 1 })
	if req := readNewestRequest(); req.Prompt != "an owl" || req.Steps != 8 || req.GuidanceScale != 2 {
		t.Errorf("saved %v", req)
	}

	d.fillField("steps", stepsPosition, "10000")
	d.sendInputAndWait("key ctrl+Return")
	d.waitUntil("the last run to start", d.isButtonShown("Stop"))
	d.close()
	if imageCount := countValidImages(t); imageCount != 1 {
		t.Errorf("%d images are saved, expected 1", imageCount)
	}
}

func TestWindowRunsCompareAndLab(t *testing.T) {
	d := startIsolatedWindow(t)
	d.click("255 24")
	d.selectForms = func(s *prefs.Store) map[string]prefs.FormState { return s.CompareForms }
	d.fillField("prompt", promptPosition, "a fox on blue")
	d.fillField("guidance-list", "200 236", "1-3 [2]")
	d.sendInputAndWait("key ctrl+Return")
	d.waitUntil("the second cell", func() bool {
		bgr := d.captureSquare(630, 200, 1)
		return int(bgr[0]) > int(bgr[2])+80
	})
	d.waitUntil("the run to end", d.isButtonShown("Generate"))
	d.click("850 77")
	d.waitUntil("the cells and their table", func() bool {
		return len(must(filepath.Glob(filepath.Join(appconfig.LoadConfig().OutputDirectory, "*cells", "[^.]*")))) == 3
	})
	d.waitForBanner(true)
	d.click("870 70") // dismisses the banner
	d.waitForBanner(false)
	d.click("870 160")
	d.waitUntil("Generate to have the cell's w", func() bool {
		return prefs.Open(appconfig.LoadConfig().ConfigDirectory).GenerateForms["starter"].Values["guidance"] == "3"
	})

	d.sendInputAndWait("key ctrl+4")
	for range 3 {
		before := d.captureSquare(380, 180, 200)
		d.waitUntil("the particles to move", func() bool {
			// Playback follows the wall clock, and on a slow machine ends within a few frames.
			if !d.isButtonShown("Stop")() {
				d.sendInput("key ctrl+Return")
				d.ping()
			}
			return !bytes.Equal(d.captureSquare(380, 180, 200), before)
		})
	}
	d.close()
}

func TestClosingWindowSavesTrainingRun(t *testing.T) {
	d := startIsolatedWindow(t)
	datasetDirectory := filepath.Join(t.TempDir(), "inks")
	must(0, fsutil.WriteFileAtomic(filepath.Join(datasetDirectory, "a.png"), func(w io.Writer) error {
		return png.Encode(w, image.NewGray(image.Rect(0, 0, 128, 128)))
	}))
	d.click("307 24")
	d.waitUntil("the Train tab's underline", func() bool { return d.hasTeal(307, 46, 1) })
	must(0, d.newXdotoolCommand("type", datasetDirectory).Run())
	d.sendInputAndWait("key ctrl+Return")
	runDirectory := filepath.Join(appconfig.LoadConfig().RunsDirectory, "inks")
	d.waitUntil("the first step", func() bool { return d.hasTeal(22, 518, 1) })
	d.close()
	runInfo := must(training.ReadRunInfo(runDirectory))
	checkpoints := runInfo.ListCheckpoints()
	last := checkpoints[len(checkpoints)-1]
	if runInfo.Step == 0 || last.Step != runInfo.Step || last.Path == "" {
		t.Errorf("the run ended at step %d, with the checkpoints %v", runInfo.Step, checkpoints)
	}
}

func TestMissingOpenGLIsReported(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	command := newProgramCommand(t)
	command.Env = append(command.Env, "DISPLAY="+startDisplay(t, "-extension", "GLX"))
	defer time.AfterFunc(timetest.Timeout, func() { _ = command.Process.Kill() }).Stop()
	output, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "needs OpenGL") {
		t.Errorf("%v: %s", command.ProcessState, output)
	}
}

func TestMissingDisplayErrorSuggestsCommands(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, display := range []string{"", "no such display"} {
		command := newProgramCommand(t)
		command.Env = append(command.Env, "DISPLAY="+display)
		output, _ := command.CombinedOutput()
		if command.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "eddy generate") {
			t.Errorf("%q: %s", display, output)
		}
	}
}
