package ortlibrary

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/fsutil"
	"eddy/engine/storage"
)

// installFakeNVIDIASMI leaves on PATH only an nvidia-smi that prints output, and appends a line to logPath.
func installFakeNVIDIASMI(t *testing.T, output string) (logPath string) {
	directory := t.TempDir()
	t.Setenv("PATH", directory)
	logPath = filepath.Join(directory, "log")
	script := "#!/bin/sh\necho >>'" + logPath + "'\nprintf '" + output + "'\n"
	if err := os.WriteFile(filepath.Join(directory, "nvidia-smi"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return logPath
}

// createCacheDirectory gives the test an empty cache.
func createCacheDirectory(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	if err := os.Mkdir(storage.GetCacheDirectory(), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestComputeCapabilityIsQueriedOncePerDriver(t *testing.T) {
	createCacheDirectory(t)
	synctest.Test(t, func(t *testing.T) { // the date does not change
		for output, expected := range map[string]float64{`8.6\n`: 8.6, `6.1\n`: 6.1} {
			logPath := installFakeNVIDIASMI(t, output)
			for range 2 {
				if actual := loadComputeCapability(); actual != expected {
					t.Errorf("capability = %v, expected %v", actual, expected)
				}
			}
			if logged, _ := os.ReadFile(logPath); len(logged) != 1 {
				t.Errorf("%s: nvidia-smi ran %d times, expected 1", output, len(logged))
			}
		}
	})
}

func TestCUDAIsSuggestedForTuringAndLater(t *testing.T) {
	if wheels[CUDA][HostPlatform] == nil {
		t.Skip("there is no CUDA for this platform")
	}
	createCacheDirectory(t)
	t.Setenv("EDDY_RUNTIME", t.TempDir())
	for output, expected := range map[string]struct{ isSuggested, isTooOld bool }{
		`5.2\n`:      {isTooOld: true},
		`6.1\n7.0\n`: {isTooOld: true},
		`7.5\n`:      {isSuggested: true},
		`12.0\r\n`:   {isSuggested: true},
		`8.6\n6.1\n`: {isSuggested: true},

		`Field "compute_cap" is not a valid field to query.\n`: {},
		`No devices were found\n`:                              {},
	} {
		installFakeNVIDIASMI(t, output)
		if suggestion := SuggestCUDAInstall(); strings.Contains(suggestion, "CUDA package") != expected.isSuggested {
			t.Errorf("%s: suggestion = %q, expected %+v", output, suggestion, expected)
		}
		if err := CheckComputeCapability(t.Context()); (err != nil) != expected.isTooOld {
			t.Errorf("%s: error = %v, expected %+v", output, err, expected)
		}
	}
}

func TestCUDAIsNotSuggestedWithoutDriverOrOnceInstalled(t *testing.T) {
	root := t.TempDir()
	createCacheDirectory(t)
	t.Setenv("EDDY_RUNTIME", root)
	t.Setenv("PATH", root)
	if suggestion := SuggestCUDAInstall(); suggestion != "" {
		t.Errorf("without a driver: %q", suggestion)
	}
	installFakeNVIDIASMI(t, `8.6\n`)
	libraryPath := CUDA.resolveDirectory(root).CoreLibraryPath()
	if err := fsutil.WriteFileAtomic(libraryPath, fsutil.NewBytesWriteFunc(nil)); err != nil {
		t.Fatal(err)
	}
	if suggestion := SuggestCUDAInstall(); suggestion != "" {
		t.Errorf("with the CUDA build: %q", suggestion)
	}
}
