package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
)

func listCheckpointFiles(pattern string) []string {
	return devicetest.Must(filepath.Glob(filepath.Join(appconfig.LoadConfig().CacheDirectory, "sweeps", pattern)))
}

func TestCompareResumesUnsavedGrid(t *testing.T) {
	for name, testCase := range map[string]struct {
		action            func(cancel func())
		expectedCellCount int
	}{
		"interrupted": {
			action:            func(cancel func()) { cancel() },
			expectedCellCount: 2,
		},
		"unwritable output": {
			action:            func(func()) { devicetest.Must(0, os.Mkdir("grid.png", 0o700)) },
			expectedCellCount: 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			isolateTest(t)
			// CLIP ignores case, so a warning follows the second cell.
			args := []string{
				"--model", resolveTestdata("tiny-sd1"), "--device", "cpu", "--steps", "2",
				"--image", resolveTestdata("cat.png"), "--size", "32",
				"--columns", "prompt=secret fox | Secret Fox | an owl", "-o", "grid.png",
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			stderr := &triggerWriter{pattern: `"secret fox" and "Secret Fox" gave identical images`}
			stderr.onMatch = func() { testCase.action(cancel) }
			program := newTestProgram(io.Discard, stderr)

			status := program.Run(ctx, append([]string{"compare"}, args...))

			expectedMessage := fmt.Sprint("Kept ", testCase.expectedCellCount)
			if status != exitFailure || !strings.Contains(stderr.String(), expectedMessage) {
				t.Fatalf("status %d: %s", status, stderr)
			}
			assertCheckpointIsPrivate(t, "secret")
			if entries, _ := os.ReadDir(appconfig.LoadConfig().InitImageDirectory); len(entries) > 0 {
				t.Error("the init image was persisted before the image grid was written")
			}
			devicetest.Must(0, os.RemoveAll("grid.png"))
			report := mustRunCompare(t, args...)
			if report.SkippedCount != testCase.expectedCellCount || report.GeneratedCount+report.SkippedCount != 3 {
				t.Errorf("skipped %d cells and generated %d", report.SkippedCount, report.GeneratedCount)
			}
			if paths := listCheckpointFiles("*"); len(paths) > 0 {
				t.Errorf("%q remain", paths)
			}
			seed := fmt.Sprint(report.Cells[0].Request.Seed)
			mustRunCompare(t, append(args, "--seed", seed, "-o", "expected.png")...)
			if !hasSamePixels("grid.png", "expected.png") {
				t.Error("the resumed image grid differs from an uninterrupted one")
			}
		})
	}
}

func assertCheckpointIsPrivate(t *testing.T, prompt string) {
	t.Helper()
	for _, path := range listCheckpointFiles("*/*") {
		if strings.Contains(path+readFile(path), prompt) {
			t.Errorf("%s reveals the prompt", path)
		}
		permissions := devicetest.Must(os.Stat(filepath.Dir(path))).Mode().Perm()
		if runtime.GOOS != "windows" && permissions != 0o700 {
			t.Errorf("the directory of %s has the permissions %v", path, permissions)
		}
	}
}

func TestCompareRunsWithoutWritableCheckpoint(t *testing.T) {
	isolateTest(t)
	writeFile(filepath.Join(appconfig.LoadConfig().CacheDirectory, "sweeps"), "")
	report := mustRunCompare(t, "a fox", "--steps", "1", "-w", "2", "-o", "grid.png")
	if report.GridPath == "" || !strings.Contains(strings.Join(report.Warnings, ""), "cannot resume") {
		t.Errorf("report = %+v, expected an image grid and a warning", report)
	}
}

func TestCheckpointFailureStopsSweepOnlyIfOutputIsUnwritable(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the checkpoint's open lock file cannot be deleted")
	}
	replaceWithFile := func(directory string) {
		devicetest.Must(0, os.RemoveAll(directory))
		writeFile(directory, "")
	}
	for isOutputWritable, expectedMessage := range map[bool]string{
		true:  "Note: This sweep cannot resume",
		false: "eddy: cannot save a finished cell",
	} {
		isolateTest(t)
		stderr := &triggerWriter{pattern: "Comparing", onMatch: func() {
			replaceWithFile(listCheckpointFiles("*")[0])
			if !isOutputWritable {
				replaceWithFile("output")
			}
		}}
		program := newTestProgram(io.Discard, stderr)
		args := strings.Fields("compare fox --device cpu --steps 1 -w 2,3 -o output/grid.png")

		status := program.Run(t.Context(), append(args, "--model", resolveTestdata("tiny-sd1")))

		isSaved := fsutil.NewOSDirectory("output").HasEntry("grid.png")
		if (status == exitFailure) == isOutputWritable || isSaved != isOutputWritable ||
			strings.Count(stderr.String(), expectedMessage) != 1 {
			t.Errorf("isOutputWritable = %v: status %d, isSaved = %v: %s", isOutputWritable, status, isSaved, stderr)
		}
	}
}
