package device

import (
	"fmt"

	"eddy/engine/graph"
)

// speedupBudgetFraction is the fraction of the memory budget within which a network may trade memory for speed.
const speedupBudgetFraction = 0.6

// listCandidateTargets returns targets from the fastest to the smallest. Each uses Winograd convolution in fewer
// layers than the previous one.
func (n *Network) listCandidateTargets() []graph.Target {
	const maxWinogradThreshold = 1 << 13
	target := n.preferredTarget
	targets := []graph.Target{target}
	for 0 < target.MinWinogradPixels && target.MinWinogradPixels < maxWinogradThreshold {
		target.MinWinogradPixels *= 4
		targets = append(targets, target)
	}
	withoutWinograd := n.preferredTarget
	withoutWinograd.MinWinogradPixels = 0
	withoutWinograd.Optimizations &^= graph.WinogradConv
	if withoutWinograd != n.preferredTarget {
		targets = append(targets, withoutWinograd)
	}
	return targets
}

// selectTarget returns the fastest target that fits in speedupBudgetFraction of the budget, or else the smallest.
func (n *Network) selectTarget(sizes graph.SymbolValues) graph.Target {
	targets := n.listCandidateTargets()
	for _, target := range targets {
		if n.fitsInBudget(target, sizes, speedupBudgetFraction) {
			return target
		}
	}
	return n.selectOffloading(targets[len(targets)-1], sizes)
}

// selectFallbackPrecision prefers bfloat16, and leaves the weights in float16 if memory is insufficient for float32.
func (n *Network) selectFallbackPrecision(target graph.Target, sizes graph.SymbolValues) graph.Precision {
	allowsBFloat16 := target.LimitPrecision(graph.BFloat16).Precision == graph.BFloat16
	if target.Precision == graph.Float16 && allowsBFloat16 && n.Graph.SupportsBFloat16() {
		return graph.BFloat16
	}
	float32Target := target
	float32Target.Precision = graph.Float32
	if target.Precision == graph.Float16 || !n.fitsInBudget(float32Target, sizes, 1) {
		return min(target.Precision, graph.Float16Weights)
	}
	return graph.Float32
}

// fitsInBudget reports whether a run needs at most budgetFraction of the device's memory budget.
func (n *Network) fitsInBudget(target graph.Target, sizes graph.SymbolValues, budgetFraction float64) bool {
	budgetBytes := n.device.MemoryBudget
	return budgetBytes == 0 || n.estimatePeakBytes(target, sizes) <= budgetFraction*budgetBytes
}

// EstimateMemory returns the approximate peak device memory of a run at sizes, in bytes. It never waits for a run.
func (n *Network) EstimateMemory(sizes graph.SymbolValues) float64 {
	return n.estimatePeakBytes(n.selectTarget(sizes), sizes)
}

func (n *Network) estimatePeakBytes(target graph.Target, sizes graph.SymbolValues) float64 {
	weightBytes := n.countDeviceWeightBytes(target)
	activationBytes := n.memoizeByteCount([2]any{target, fmt.Sprint(sizes)}, func() float64 {
		return n.Graph.EstimateMemory(target, sizes)
	})
	overheadBytes := min(0.1*weightBytes, 0.5e9) // the session, the kernels' workspaces and the program itself
	return weightBytes + overheadBytes + activationBytes
}

// countDeviceWeightBytes returns the size of the weights that target does not offload.
func (n *Network) countDeviceWeightBytes(target graph.Target) float64 {
	return n.memoizeByteCount(target, func() float64 {
		program := n.Graph.Lower(target)
		return float64(program.Weights.ByteCount()) - program.OffloadedBytes
	})
}

// memoizeByteCount caches the result of countBytes by key, since each count traverses the whole graph.
func (n *Network) memoizeByteCount(key any, countBytes func() float64) float64 {
	byteCount, ok := n.byteCounts.Load(key)
	if !ok {
		byteCount, _ = n.byteCounts.LoadOrStore(key, countBytes())
	}
	return byteCount.(float64)
}
