//go:build unix

package main

import (
	"bufio"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/gallery"
)

// These tests run the test binary as the program itself, so that the race detector watches it too.

const runAsProgramVariable = "EDDY_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(runAsProgramVariable) != "" {
		go reportResourcesOnSignal()
		main()
	}
	os.Exit(m.Run())
}

// reportResourcesOnSignal logs the goroutine count and the heap size in bytes at each SIGUSR1.
func reportResourcesOnSignal() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	for range signals {
		var memory runtime.MemStats
		debug.FreeOSMemory()
		runtime.ReadMemStats(&memory)
		log.Println("resources", runtime.NumGoroutine(), memory.HeapAlloc)
	}
}

func must[T any](value T, err error) T { return devicetest.Must(value, err) }

func newProgramCommand(t *testing.T, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), must(os.Executable()), args...)
	command.Env = append(os.Environ(), runAsProgramVariable+"=1", "DISPLAY=", "LC_ALL=C.UTF-8", "HOME="+t.TempDir())
	for _, bus := range []string{"SESSION", "SYSTEM"} { // so that a test neither notifies nor inhibits sleep
		command.Env = append(command.Env, "DBUS_"+bus+"_BUS_ADDRESS=unix:path="+filepath.Join(t.TempDir(), "none"))
	}
	return command
}

// countValidImages counts the output images, and fails the test if EDDY_HOME holds a partly written file.
func countValidImages(t *testing.T) (imageCount int) {
	t.Helper()
	must(0, filepath.WalkDir(os.Getenv("EDDY_HOME"), func(path string, entry fs.DirEntry, err error) error {
		if filepath.Dir(path) == appconfig.LoadConfig().OutputDirectory {
			imageCount++
			_, err = gallery.LoadGeneratedImage(path)
		}
		if err != nil || strings.HasPrefix(entry.Name(), ".") {
			t.Errorf("%s is left over: %v", path, err)
		}
		return nil
	}))
	return imageCount
}

func TestSignalsStopGenerationCleanly(t *testing.T) {
	for _, c := range []struct {
		signal os.Signal
		steps  string
		lines  int // of output to wait for; with 0 the signal arrives during weight conversion
	}{
		{signal: os.Interrupt, steps: "10000"},
		{signal: syscall.SIGTERM, steps: "10000"},
		{signal: os.Interrupt, steps: "1", lines: 3},
		{signal: syscall.SIGTERM, steps: "1", lines: 3},
	} {
		devicetest.IsolateEnvironment(t)
		command := newProgramCommand(t, "generate", "a fox", "--device=cpu", "--count=10000", "--steps="+c.steps)
		stdout := bufio.NewScanner(must(command.StdoutPipe()))
		stderr := bufio.NewScanner(must(command.StderrPipe()))
		must(0, command.Start())
		stderr.Scan()
		pathCount := 0
		for pathCount < c.lines && stdout.Scan() {
			pathCount++
		}
		must(0, command.Process.Signal(c.signal))
		for stdout.Scan() {
			pathCount++
		}
		stderr.Scan()
		_ = command.Wait()
		if imageCount := countValidImages(t); imageCount != pathCount || imageCount < c.lines {
			t.Errorf("%v: %d images saved, %d paths printed", c, imageCount, pathCount)
		}
		if stderr.Text() != "eddy: stopped" || command.ProcessState.ExitCode() != 1 {
			t.Errorf("%v: %q, %v", c, stderr.Text(), command.ProcessState)
		}
	}
}

func TestMissingRuntimeErrorSuggestsSetup(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	t.Setenv("EDDY_RUNTIME", t.TempDir())
	output, err := newProgramCommand(t, "generate").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "Run `eddy setup`") {
		t.Errorf("%s, %v", output, err)
	}
	output, err = newProgramCommand(t, "info", "starter").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "hedgehog") {
		t.Errorf("%s, %v", output, err)
	}
}
