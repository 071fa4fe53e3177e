package cli

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/discovery/discoverytest"
	"eddy/models/flux1"
	"eddy/models/hub/hubtest"
	"eddy/models/stablediffusion"
)

func runModelsList(t *testing.T) (report modelsReport, itemsByName map[string]itemReport) {
	report = mustRunJSON[modelsReport](t, "models", "list")
	itemsByName = map[string]itemReport{}
	for _, item := range report.Items {
		itemsByName[item.Name] = item
	}
	return report, itemsByName
}

func assertOnlyBuiltInModelIsListed(t *testing.T) {
	t.Helper()
	if report, _ := runModelsList(t); len(report.Items) != 1 {
		t.Errorf("items = %+v, expected only the built-in model", report.Items)
	}
}

// newLoRAHubFiles returns the repository o/r, which contains one LoRA.
func newLoRAHubFiles() map[string]hubtest.Files {
	return map[string]hubtest.Files{
		"o/r": {"ink.safetensors": discoverytest.EncodeSafetensors(discoverytest.LoRAShapes)},
	}
}

func TestSearchPathIsAddedListedAndRemoved(t *testing.T) {
	isolateTestAndHome(t)
	copyDirectory(resolveTestdata("tiny-flux"), "app/models/tiny")
	// Windows allows this control character in a file name.
	loraPath := discoverytest.WriteSafetensors(t, "app", "models/ink\u009b2J.safetensors", discoverytest.LoRAShapes)
	discoverytest.WriteSafetensors(t, "app", "models/big.safetensors", discoverytest.SDXLShapes)
	assertContainsAll(t, mustRun(t, "models", "add", "app"), "2 models, 1 LoRA")
	assertContainsAll(t, mustRun(t, "models"),
		`ink\u009b2J`, "big lacks its", "clip_l.safetensors", "fits (needs", "supports CFG")

	report, items := runModelsList(t)
	tiny := items["tiny"]
	if tiny.FitsInMemory == nil || !*tiny.FitsInMemory || tiny.Family != flux1.Family.Name || tiny.SizeBytes == 0 ||
		items["big"].ErrorMessage == "" || len(report.SearchPaths) != 1 {
		t.Errorf("report = %+v", report)
	}

	originalQuery := device.QuerySystemMemory
	t.Cleanup(func() { device.QuerySystemMemory = originalQuery })
	device.QuerySystemMemory = func() uint64 { return tiny.MemoryBytes - 1 }
	report, items = runModelsList(t)
	if *items["tiny"].FitsInMemory || report.Catalog[len(report.Catalog)-1].FitsInMemory {
		t.Error("a model that exceeds the memory budget is reported to fit")
	}

	mustRun(t, "models", "remove", "app/")
	devicetest.Must(os.Stat(loraPath))
	assertOnlyBuiltInModelIsListed(t)
}

func TestDownloadIsDeletedOnlyWithConfirmation(t *testing.T) {
	isolateTestAndHome(t)
	hubtest.New(t, newLoRAHubFiles())
	assertContainsAll(t, mustRun(t, "models", "pull", "o/r"), "LoRA", "o/r/ink.safetensors")
	for commandLine, expectedMessage := range map[string]string{
		"models remove o/r":                       "free 6.4 kB; add --yes",
		"models remove o/r/ink.safetensors --yes": "only an entire repository",
		"models remove o/other --yes":             "neither",
		"models remove . --yes":                   "not a model search path",
		"models add absent":                       "absent does not exist",
		"models pull ink":                         "OWNER/REPO",
		"models lsit":                             "unknown command",
	} {
		status, _, stderr := runCommand(t, strings.Fields(commandLine)...)
		assertContainsAll(t, stderr, expectedMessage)
		if status == exitSuccess {
			t.Errorf("%s succeeded, expected an error", commandLine)
		}
	}
	assertContainsAll(t, mustRun(t, "info", "o/r"), stablediffusion.SD1Name)
	assertContainsAll(t, mustRun(t, "models", "remove", "o/r", "--yes"), "6.4 kB")
	assertOnlyBuiltInModelIsListed(t)
}

// writeCheckpointWithoutVAE writes the tiny FLUX.1 checkpoint without its VAE, and the VAE outside any search path.
func writeCheckpointWithoutVAE(t *testing.T) (checkpointPath, vaePath string) {
	checkpointPath = "app/m.safetensors"
	vaePath = filepath.Join(t.TempDir(), "custom-vae")
	copyDirectory(resolveTestdata("tiny-flux1"), "app/tiny-flux1")
	copyDirectory("app/tiny-flux1/vae", vaePath)
	devicetest.Must(0, os.Remove("app/tiny-flux1/vae/diffusion_pytorch_model.safetensors"))
	copyFile(resolveTestdata("tiny-flux1-single.eddy.json"), "app/m.eddy.json")
	source := devicetest.Must(weights.OpenPath(resolveTestdata("tiny-flux1-single.safetensors")))
	tensors := devicetest.Must(weights.ReadAll(source))
	maps.DeleteFunc(tensors, func(name string, _ tensor.Tensor) bool { return strings.HasPrefix(name, "vae.") })
	devicetest.Must(0, fsutil.WriteFileAtomic(checkpointPath, weights.EncodeSafetensors(tensors, nil)))
	return checkpointPath, vaePath
}

func TestCheckpointWithoutVAERunsWithTheProvidedVAE(t *testing.T) {
	isolateTestAndHome(t)
	checkpointPath, vaePath := writeCheckpointWithoutVAE(t)
	args := []string{"generate", "a fox", "--model", checkpointPath, "--size", "32x32", "--steps", "1", "--json"}
	status, _, stderr := runCommand(t, args...)
	assertContainsAll(t, stderr, "lacks its VAE")
	if status == exitSuccess {
		t.Error("generate succeeded without a VAE")
	}
	assertContainsAll(t, mustRun(t, append(args, "--vae", vaePath)...), "The VAE is taken from", "custom-vae")
}

func TestRateLimitDelayIsPrintedWithoutTerminal(t *testing.T) {
	isolateTestAndHome(t)
	server := hubtest.New(t, newLoRAHubFiles())
	server.RateLimitedCount.Store(1)
	status, _, stderr := runCommand(t, "models", "pull", "o/r")
	const expected = "The download is rate limited, retrying in 1s.\n"
	if status != exitSuccess || stderr != expected {
		t.Errorf("status = %d and stderr = %q, expected success and %q", status, stderr, expected)
	}
}

func TestAddCountsExtraModelPathsAndReportsMissingOnes(t *testing.T) {
	isolateTestAndHome(t)
	discoverytest.WriteSafetensors(t, "store", "ink.safetensors", discoverytest.LoRAShapes)
	writeFile("app/extra_model_paths.yaml", "a:\n  loras: ../store\nb:\n  base_path: ../drive\n  vae: vae\n")
	_, stdout, stderr := runCommand(t, "models", "add", "app")
	assertContainsAll(t, stdout, "1 LoRA")
	assertContainsAll(t, stderr, "extra_model_paths.yaml", "drive does not exist")
	assertContainsAll(t, mustRun(t, "info", "ink"), filepath.Join("store", "ink.safetensors"))
}
