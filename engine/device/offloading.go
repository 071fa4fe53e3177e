package device

import (
	"sort"

	"eddy/engine/graph"
)

// offloadingStepCount is the number of steps in which the weights are offloaded. Each change of the amount reloads the
// session. It is a power of two, so that the fractions are exact.
const offloadingStepCount = 16

// WithOffloading returns n with block offloading: if a run would exceed the GPU's memory budget, just enough matrices
// stay in RAM, and each is copied to the GPU when its layer runs. The results are the same.
func (n *Network) WithOffloading() *Network {
	offloading := *n
	offloading.allowsOffloading = true
	return &offloading
}

// WithReservedMemory returns n with offloading that leaves countBytes of the memory budget to other allocations.
func (n *Network) WithReservedMemory(countBytes func(graph.SymbolValues) float64) *Network {
	reserving := *n
	reserving.countReservedBytes = countBytes
	return &reserving
}

// selectOffloading returns target with the least offloading at which a run fits the memory budget, or else with the
// most that fits in RAM.
func (n *Network) selectOffloading(target graph.Target, sizes graph.SymbolValues) graph.Target {
	if !n.allowsOffloading || n.device.OffloadingBudget == 0 {
		return target
	}
	availableBytes := n.device.MemoryBudget
	if n.countReservedBytes != nil {
		availableBytes -= n.countReservedBytes(sizes)
	}
	fitsInBudget := func(stepCount int) bool {
		target.OffloadedFraction = float64(stepCount) / offloadingStepCount
		return n.estimatePeakBytes(target, sizes) <= availableBytes
	}
	if fitsInBudget(0) {
		return target
	}
	maxFraction := min(1, n.device.OffloadingBudget/n.countDeviceWeightBytes(target))
	stepCount := sort.Search(int(maxFraction*offloadingStepCount), fitsInBudget)
	target.OffloadedFraction = float64(stepCount) / offloadingStepCount
	return target
}

// canServe reports whether the sessions of k can run what requested would. They may offload one step more than
// necessary, so that alternating sizes, such as the prompts of CFG's two passes, do not reload them at every run.
func (k sessionKey) canServe(requested sessionKey) bool {
	if k == requested {
		return true
	}
	requested.target.OffloadedFraction += 1.0 / offloadingStepCount
	return k == requested
}
