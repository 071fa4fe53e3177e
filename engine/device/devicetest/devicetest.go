// Package devicetest provides devices, reference vectors and fixtures for tests that run networks.
package devicetest

import (
	"bytes"
	"cmp"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/device"
	"eddy/engine/graph"
)

// repoRoot is found before any test can change the working directory.
var repoRoot = findModuleRoot(Must(os.Getwd()))

func findModuleRoot(directory string) string {
	_, err := os.Stat(filepath.Join(directory, "go.mod"))
	if err == nil || directory == filepath.Dir(directory) {
		return directory
	}
	return findModuleRoot(filepath.Dir(directory))
}

// ResolveRepoPath returns the path of a file in the source tree.
func ResolveRepoPath(name string) string { return filepath.Join(repoRoot, name) }

// IsolateEnvironment gives a test an empty EDDY_HOME, and the ONNX Runtime that make fetched.
func IsolateEnvironment(t testing.TB) {
	configtest.SetHome(t, filepath.Join(t.TempDir(), "Zoë 模型"))
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("EDDY_RUNTIME", cmp.Or(os.Getenv("EDDY_RUNTIME"), ResolveRepoPath("build/lib")))
}

// RunOnEachDevice runs test on each device that EDDY_TEST_DEVICES lists (the CPU, by default), in its default
// precision and in float32.
func RunOnEachDevice(t *testing.T, test func(*testing.T, *device.Device)) {
	IsolateEnvironment(t)
	for selector := range strings.SplitSeq(cmp.Or(os.Getenv("EDDY_TEST_DEVICES"), "cpu"), ",") {
		d, err := device.Open(t.Context(), device.Selector(selector))
		if err != nil {
			t.Fatal(err)
		}
		t.Run(selector, func(t *testing.T) { test(t, d) })
		if d.Target.Precision != graph.Float32 {
			t.Run(selector+" in float32", func(t *testing.T) { test(t, WithPrecision(graph.Float32, d)) })
		}
	}
}

// CPUOptimizations are those of CUDA for which the CPU has kernels.
const CPUOptimizations = graph.ChannelsLastConv | graph.FusedSkipLayerNorm | graph.FoldedModulation |
	graph.Float16ResidualStream | graph.SplitLinear | graph.DirectGradients

// CUDATarget is the target of a CUDA GPU that passes every probe that its kernels can pass.
var CUDATarget = graph.Target{
	Precision:             graph.Float16,
	GroupNormSizeMultiple: 2,
	Optimizations:         device.CUDAOptimizations,
}

// WithPrecision returns a copy of d that computes in precision.
func WithPrecision(precision graph.Precision, d *device.Device) *device.Device {
	forced := *d
	forced.Target.Precision = precision
	if precision == graph.Float16 {
		forced.Target.TilePixelCount = 0 // as on a GPU
	}
	if precision == graph.Float16 && !d.IsGPU {
		forced.Target.Optimizations = CPUOptimizations
	}
	forced.Target = forced.Target.LimitPrecision(precision)
	return &forced
}

// WithExactFloat32 returns a copy of d without TF32 and without the bfloat16 retry, for a test at Float32Tolerance.
func WithExactFloat32(d *device.Device) *device.Device {
	exact := *d
	exact.Target.Optimizations &^= graph.TF32 | graph.BFloat16Arithmetic
	return &exact
}

// CaptureLog redirects the standard logger to the returned buffer until the test ends.
func CaptureLog(t testing.TB) *bytes.Buffer {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	return &logged
}

// Must returns value, and panics if err is not nil. It is for setup steps that are not under test.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
