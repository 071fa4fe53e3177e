package device

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	ort "github.com/yalue/onnxruntime_go"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
)

// sessionOptimizations change the options of a session, and not its graph.
const sessionOptimizations = graph.TF32 | graph.BFloat16Arithmetic | graph.GraphCapture

func TestEachProbeExercisesItsLowering(t *testing.T) {
	baseline := newUnprobedTarget(graph.Float16)
	var probed graph.Optimizations
	for _, probe := range loweringProbes {
		probed |= probe.optimization
		candidate := probe.enable(baseline)
		for _, testCase := range probe.cases {
			g, _, err := testCase.buildGraph()
			if err != nil {
				t.Fatalf("%s: %v", probe.name, err)
			}
			isUnchanged := true
			for _, precision := range []graph.Precision{graph.Float16, graph.Float16Weights} {
				without := g.Lower(baseline.LimitPrecision(precision))
				with := g.Lower(candidate.LimitPrecision(precision))
				isUnchanged = isUnchanged && bytes.Equal(without.MarshalONNX(), with.MarshalONNX())
			}
			if isUnchanged && probe.optimization&sessionOptimizations == 0 {
				t.Errorf("the probe %q has the same graph with and without its lowering", probe.name)
			}
		}
		if probe.optimization != graph.WinogradConv { // it would replace the convolutions of later probes
			baseline = candidate
		}
	}
	for name, provider := range executionProviders {
		if !probed.Has(provider.optimizations) {
			t.Errorf("%s offers the optimizations %b, but only %b have probes", name, provider.optimizations, probed)
		}
	}
}

func TestProbeCacheIsUsedOnlyForTheSameKeyAndVersion(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	d := NewCPU()
	cached := graph.Target{Precision: graph.Float16, GroupNormSizeMultiple: 7}
	key := d.computeProbeCacheKey()
	for name, testCase := range map[string]struct {
		entry    probeCacheEntry
		expected bool
	}{
		"current":       {entry: probeCacheEntry{Version: probeCacheVersion, Key: key, Target: cached}, expected: true},
		"other driver":  {entry: probeCacheEntry{Version: probeCacheVersion, Key: "other", Target: cached}},
		"other version": {entry: probeCacheEntry{Version: probeCacheVersion + 1, Key: key, Target: cached}},
	} {
		content, _ := json.Marshal(testCase.entry)
		if err := fsutil.WriteFileAtomic(d.getProbeCachePath(), fsutil.NewBytesWriteFunc(content)); err != nil {
			t.Fatal(err)
		}
		if target, found := d.readCachedTarget(key); found != testCase.expected || found && target != cached {
			t.Errorf("%s: target = %+v, found = %v", name, target, found)
		}
	}
	if err := os.Truncate(d.getProbeCachePath(), 9); err != nil {
		t.Fatal(err)
	}
	if _, found := d.readCachedTarget(key); found {
		t.Error("a truncated file is a cache hit")
	}
}

func TestOnlyAllocationFailuresSuggestSmallerSize(t *testing.T) {
	for message, causedBySize := range map[string]bool{
		"BFCArena::AllocateRawInternal: Failed to allocate memory for requested buffer of size 268435456": true,
		"CUDA failure 2: out of memory ; GPU=0":                                                           true,
		"CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED":                                                    true,
		"vkAllocateMemory failed with VK_ERROR_OUT_OF_DEVICE_MEMORY":                                      true,
		"Buffer size (4831838208) exceeds the max buffer size limit (2147483648)":                         true,
		"Binding size (268435456) is larger than the maximum storage buffer binding size (134217728)":     true,
		"std::bad_alloc": true,
		"Input channels C is not equal to kernel channels * group":   false,
		"CUDA failure 700: an illegal memory access was encountered": false,
	} {
		err := NewCPU().newRunError("the network", errors.New(message))
		if strings.Contains(err.Error(), "smaller size") != causedBySize || isKernelFailure(err) == causedBySize {
			t.Errorf("%q gives %q", message, err)
		}
	}
}

func TestCaptureScheduleReplaysOnlyUninterruptedRuns(t *testing.T) {
	first := []ort.Value{&buffer{}}
	second := []ort.Value{&buffer{}}
	var schedule captureSchedule
	// countUncapturedRuns runs until a graph is used, and returns the number of runs before that, and its ID.
	countUncapturedRuns := func(buffers []ort.Value) (runCount, graphID int) {
		for graphID = schedule.selectGraphID(buffers); graphID == noGraphID; graphID = schedule.selectGraphID(buffers) {
			runCount++
		}
		return runCount, graphID
	}
	firstDelay, firstID := countUncapturedRuns(first)
	if firstDelay != minCaptureDelay || schedule.selectGraphID(first) != firstID {
		t.Errorf("delay = %d, expected %d and a stable graph ID", firstDelay, minCaptureDelay)
	}
	schedule.selectGraphID(second)
	secondDelay, secondID := countUncapturedRuns(first)
	if secondDelay != 2*minCaptureDelay || secondID == firstID {
		t.Errorf("after an interruption, delay = %d and graph ID = %d, previously %d", secondDelay, secondID, firstID)
	}
	for range breakEvenReplayCount {
		schedule.selectGraphID(first)
	}
	if delay, _ := countUncapturedRuns(second); delay != minCaptureDelay {
		t.Errorf("after a capture that broke even, delay = %d, expected %d", delay, minCaptureDelay)
	}
}
