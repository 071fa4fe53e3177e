package device

import (
	"context"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// QuerySystemMemory returns the size of RAM in bytes, or a container's limit if that is lower. It is 0 if unknown.
var QuerySystemMemory = sync.OnceValue(func() uint64 {
	totalBytes, _ := memlimit.FromSystem()
	return applyContainerLimit(totalBytes, memlimit.FromCgroup)
})

func applyContainerLimit(totalBytes uint64, queryLimit memlimit.Provider) uint64 {
	if limitBytes, err := queryLimit(); err == nil {
		return min(totalBytes, limitBytes)
	}
	return totalBytes
}

// The fractions of RAM that networks may use.
const (
	cpuRAMFraction = 0.9
	gpuRAMFraction = 2.0 / 3 // the limit that macOS sets for its GPU
)

// maxIntegratedVRAMBytes is the free VRAM up to which a GPU that may be integrated is assumed to use RAM.
const maxIntegratedVRAMBytes = 2e9

// queryGPUMemoryBudgets returns the bytes that networks may use on a GPU, and the bytes of RAM for offloading.
func (d *Device) queryGPUMemoryBudgets(ctx context.Context) (deviceBytes, offloadingBytes float64) {
	ramBytes := gpuRAMFraction * float64(QuerySystemMemory())
	freeBytes := queryFreeVRAM(ctx, d.index)
	if freeBytes > maxIntegratedVRAMBytes || freeBytes > 0 && !d.provider.mayBeIntegrated {
		return freeBytes, ramBytes
	}
	return ramBytes, 0
}
