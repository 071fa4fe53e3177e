package device

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestGPUBudgetExcludesVRAMOfOtherProcesses(t *testing.T) {
	directory := t.TempDir()
	const script = "#!/bin/sh\n[ \"$1 $2\" = '--id=3 --query-gpu=memory.free' ] && echo 1024\n"
	if err := os.WriteFile(filepath.Join(directory, "nvidia-smi"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", directory)
	t.Setenv("CUDA_VISIBLE_DEVICES", "0,3")
	ramBytes := gpuRAMFraction * float64(QuerySystemMemory())
	budget, offloadingBudget := newDevice("cuda:1").queryGPUMemoryBudgets(t.Context())
	if budget != 1<<30 || offloadingBudget != ramBytes {
		t.Errorf("budgets = %g and %g bytes, expected the free 1 GiB and %g", budget, offloadingBudget, ramBytes)
	}
	t.Setenv("CUDA_VISIBLE_DEVICES", "3")
	budget, offloadingBudget = newDevice("webgpu").queryGPUMemoryBudgets(t.Context())
	if budget != ramBytes || offloadingBudget != 0 {
		t.Errorf("budgets of a GPU that may be integrated = %g and %g bytes, expected %g and 0",
			budget, offloadingBudget, ramBytes)
	}
}

// Go derives GOMAXPROCS from a container's CPU limit.
func TestCPURespectsContainerLimits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if threadCount := countCPUThreads(); threadCount != 1 {
		t.Errorf("thread count = %d, expected 1", threadCount)
	}
	const systemBytes = 64 << 30
	for _, testCase := range []struct {
		limitBytes uint64
		err        error
		expected   uint64
	}{
		{limitBytes: 2 << 30, expected: 2 << 30},
		{limitBytes: 2 * systemBytes, expected: systemBytes},
		{err: os.ErrNotExist, expected: systemBytes},
	} {
		queryLimit := func() (uint64, error) { return testCase.limitBytes, testCase.err }
		if actual := applyContainerLimit(systemBytes, queryLimit); actual != testCase.expected {
			t.Errorf("limit of %d bytes: memory = %d, expected %d", testCase.limitBytes, actual, testCase.expected)
		}
	}
}
