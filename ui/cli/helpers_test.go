package cli

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"image"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/models"
	"eddy/models/discovery/discoverytest"
)

// isolateTest gives the test its own Eddy directories and an empty working directory.
func isolateTest(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	t.Chdir(t.TempDir())
}

// isolateTestAndHome is like isolateTest, but also hides the models in the user's home directory.
func isolateTestAndHome(t *testing.T) {
	isolateTest(t)
	discoverytest.SetTempHome(t)
}

// newTestProgram returns a Program whose built-in model is tiny-flux.
func newTestProgram(stdout, stderr io.Writer) *Program {
	loader := models.NewLoader(os.DirFS(resolveTestdata("tiny-flux")), appconfig.LoadConfig())
	return &Program{ModelLoader: loader, Stdout: stdout, Stderr: stderr}
}

// runCommand runs a command line. For generate and compare, the default device is the CPU.
func runCommand(t *testing.T, args ...string) (status int, stdout, stderr string) {
	if args[0] == "generate" || args[0] == "compare" {
		args = slices.Concat(args[:1], []string{"--device=cpu"}, args[1:])
	}
	var stdoutBuffer, stderrBuffer strings.Builder
	status = newTestProgram(&stdoutBuffer, &stderrBuffer).Run(t.Context(), args)
	return status, stdoutBuffer.String(), stderrBuffer.String()
}

// mustRun runs a command line that must succeed, and returns its standard output.
func mustRun(t *testing.T, args ...string) string {
	t.Helper()
	status, stdout, stderr := runCommand(t, args...)
	if status != exitSuccess {
		t.Fatalf("%q: status %d, %s", args, status, stderr)
	}
	return stdout
}

// mustRunJSON is like mustRun, but adds --json and decodes the output.
func mustRunJSON[Report any](t *testing.T, args ...string) Report {
	t.Helper()
	return decodeJSON[Report](mustRun(t, slices.Concat(args, []string{"--json"})...))
}

func mustRunCompare(t *testing.T, args ...string) sweepReport {
	t.Helper()
	return mustRunJSON[sweepReport](t, append([]string{"compare"}, args...)...)
}

func decodeJSON[T any](text string) (value T) {
	devicetest.Must(0, json.Unmarshal([]byte(text), &value))
	return value
}

// assertContainsAll checks that output contains each of fragments, and no unescaped ESC or CSI character.
func assertContainsAll(t *testing.T, output string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(output, fragment) || strings.ContainsAny(output, "\x1b\u009b") {
			t.Errorf("expected %q and no escape character in %q", fragment, output)
		}
	}
}

// A triggerWriter records its input, and calls onMatch for each write that contains pattern.
type triggerWriter struct {
	strings.Builder
	pattern string
	onMatch func()
}

func (w *triggerWriter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(w.pattern)) {
		w.onMatch()
	}
	return w.Builder.Write(line)
}

func resolveTestdata(name string) string {
	return devicetest.ResolveRepoPath("models/testdata/" + name)
}

func readFile(path string) string { return string(devicetest.Must(os.ReadFile(path))) }

// writeFile creates a file and its parent directories, and returns path.
func writeFile(path, content string) string {
	devicetest.Must(0, fsutil.WriteFileAtomic(path, fsutil.NewBytesWriteFunc([]byte(content))))
	return path
}

// copyFile returns destination.
func copyFile(source, destination string) string { return writeFile(destination, readFile(source)) }

func copyDirectory(source, destination string) {
	devicetest.Must(0, os.CopyFS(destination, os.DirFS(source)))
}

func readImage(path string) image.Image { return devicetest.Must(imaging.Open(path)) }

func readPixels(path string) []byte { return imaging.Clone(readImage(path)).Pix }

func hasSamePixels(firstPath, secondPath string) bool {
	return bytes.Equal(readPixels(firstPath), readPixels(secondPath))
}

func computeFilePSNR(firstPath, secondPath string) float64 {
	return devicetest.ComputePSNR(readImage(firstPath), readImage(secondPath))
}

func readParameters(path string) gallery.GenerationParameters {
	return *devicetest.Must(gallery.ReadMetadata(path)).GenerationParameters
}

// readCSV returns all rows, including the header.
func readCSV(path string) [][]string {
	return devicetest.Must(csv.NewReader(strings.NewReader(readFile(path))).ReadAll())
}

// readTableRows returns the rows of a sweep's table, without the header.
func readTableRows(path string) [][]string { return readCSV(path)[1:] }
