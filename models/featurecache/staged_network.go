package featurecache

import (
	"context"

	"eddy/engine/device"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/models/runner"
)

// A StagedNetwork is a denoising network that runs as a head, a body and a tail, so that a feature cache can skip the
// body. The embedded runner is the unsplit network, which is not run.
type StagedNetwork struct {
	runner.Runner
	Head, Body, Tail device.Stage
	tolerance        float64 // the estimated error below which a cached feature is reused
}

// NewStagedNetwork splits unsplit at its cache boundary.
func NewStagedNetwork(unsplit *device.Network, tolerance float64) *StagedNetwork {
	head, body, tail := unsplit.SplitIntoStages()
	staged := &StagedNetwork{Runner: unsplit, Head: head, Body: body, Tail: tail, tolerance: tolerance}
	staged.Body.Network = body.WithReservedMemory(staged.estimateMemoryBesideBody)
	return staged
}

// Run computes all three stages.
func (n *StagedNetwork) Run(ctx context.Context, inputs graph.Inputs) ([]tensor.Tensor, error) {
	cache := newDeviceFeatureCache(n)
	defer cache.release()
	prediction, err := cache.predict(ctx, inputs, 0)
	return []tensor.Tensor{prediction}, err
}

// EstimateMemory counts the three stages, which are resident together, and the intermediate tensors of the feature
// caches.
func (n *StagedNetwork) EstimateMemory(symbols graph.SymbolValues) float64 {
	return n.Body.EstimateMemory(symbols) + n.estimateMemoryBesideBody(symbols)
}

func (n *StagedNetwork) estimateMemoryBesideBody(symbols graph.SymbolValues) float64 {
	const maxCacheCount = 3 // one for each branch of guidance, and one for the steps outside the guidance interval
	bytes := n.Head.EstimateMemory(symbols) + n.Tail.EstimateMemory(symbols)
	for _, stage := range []device.Stage{n.Head, n.Body, n.Tail} {
		bytes += maxCacheCount * stage.Definition.CountIntermediateBytes(symbols)
	}
	return bytes
}
