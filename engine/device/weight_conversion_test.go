package device_test

import (
	"context"
	"errors"
	"testing"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/tensor"
)

// assertLinearOutput runs a linear layer over source in a new network on the CPU, and checks its output.
func assertLinearOutput(t *testing.T, source constantSource) {
	t.Helper()
	run := newRunFunc(t, device.NewCPU(), source, applyLinear)
	actual, err := run(t.Context(), tensor.Full(1, 1, 1, 4))
	assertClose(t, actual, err, tensor.Full(4*source.value, 1, 1, 4))
}

func TestCacheDirectoryMayChangeDuringWeightConversion(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	changeCacheDirectory := func() { configtest.SetHome(t, t.TempDir()) }
	assertLinearOutput(t, constantSource{value: 1, onRead: changeCacheDirectory})
}

func TestWeightsAreConvertedOncePerDigest(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	readCount := 0
	runAndCountReads := func(value float64, expectedReadCount int) {
		t.Helper()
		assertLinearOutput(t, constantSource{value: value, onRead: func() { readCount++ }})
		if readCount != expectedReadCount {
			t.Errorf("read count = %d, expected %d", readCount, expectedReadCount)
		}
	}
	runAndCountReads(1, 1)
	runAndCountReads(1, 1)
	devicetest.Must(0, fsutil.WriteFileAtomic(listCachedWeights()[0], fsutil.NewBytesWriteFunc([]byte("truncated"))))
	runAndCountReads(1, 2)
	runAndCountReads(2, 3)
}

func TestWeightCacheStaysWithinBudgetAsNetworksClose(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	configtest.SetVariable(t, "EDDY_CACHE_GB", "280e-9") // three files
	for i := range 10 {
		t.Run("", func(t *testing.T) { assertLinearOutput(t, constantSource{value: float64(i + 1)}) })
	}
	if paths := listCachedWeights(); len(paths) != 3 {
		t.Errorf("cache = %v, expected 3 files", paths)
	}
}

func TestCanceledWeightConversionLeavesNoFile(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	ctx, cancel := context.WithCancel(t.Context())
	source := constantSource{value: 1, onRead: cancel}
	run := newRunFunc(t, device.NewCPU(), source, func(x, w graph.Value) graph.Value {
		return applyLinear(x, w).MatMul(w)
	})
	_, err := run(ctx, tensor.New(1, 1, 4))
	if paths := listCachedWeights(); !errors.Is(err, context.Canceled) || len(paths) > 0 {
		t.Errorf("error = %v, cache = %v; expected cancellation and no files", err, paths)
	}
	actual, err := run(t.Context(), tensor.Full(1, 1, 1, 4))
	assertClose(t, actual, err, tensor.Full(16, 1, 1, 4))
}
