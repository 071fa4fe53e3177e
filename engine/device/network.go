package device

import (
	"context"
	"fmt"
	"log"
	"sync"

	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// A Network is a graph with its weights on a device. It uses no device memory until its first run.
type Network struct {
	Graph *graph.Graph

	source          weights.Source
	preferredTarget graph.Target // the fastest, regardless of memory
	byteCounts      *sync.Map    // cached memory estimates of Graph
	variant         string       // distinguishes the networks that share a slot
	*sessionSlot

	allowsOffloading   bool
	countReservedBytes func(graph.SymbolValues) float64 // or nil
}

// NewNetwork builds a graph, and checks that source holds its weights. It never runs below minPrecision.
func (d *Device) NewNetwork(
	source weights.Source, minPrecision graph.Precision, define func(*graph.Graph) []graph.Value,
) (*Network, error) {
	g, err := graph.Build(func(g *graph.Graph) []graph.Value { return define(g.LimitWeightCount(source)) })
	if err != nil {
		return nil, fmt.Errorf("the config beside %s describes no network that Eddy can run: %w", source.Name(), err)
	}
	if err := g.ValidateWeights(source); err != nil {
		return nil, err
	}
	return &Network{
		Graph:           g,
		source:          source,
		preferredTarget: d.Target.LimitPrecision(minPrecision),
		byteCounts:      &sync.Map{},
		sessionSlot:     &sessionSlot{device: d},
	}, nil
}

// ParameterCount is the number of elements in the weights.
func (n *Network) ParameterCount() int { return n.Graph.CountParameters() }

// IsOnGPU reports whether n runs on a GPU.
func (n *Network) IsOnGPU() bool { return n.device.IsGPU }

// Device is the device that runs n.
func (n *Network) Device() *Device { return n.device }

// Source holds the network's weights.
func (n *Network) Source() weights.Source { return n.source }

// WithSharedSlot returns n in the session slot of base, so that only one of them is resident at a time. Networks that
// share a slot must differ in source or in variant.
func (n *Network) WithSharedSlot(base *Network, variant string) *Network {
	shared := *n
	shared.sessionSlot = base.sessionSlot
	shared.variant = variant + n.source.Fingerprint()
	return &shared
}

// WithDedicatedSlot returns n in a session slot of its own, so that it can be resident beside the network that it was
// derived from. It is still subject to LRU eviction, and must be closed separately.
func (n *Network) WithDedicatedSlot() *Network {
	independent := *n
	independent.sessionSlot = &sessionSlot{device: n.device}
	return &independent
}

// WithGraph returns another graph over the weights of n. It shares the session slot of n.
func (n *Network) WithGraph(variant string, define func(*graph.Graph) []graph.Value) (*Network, error) {
	derived, err := n.device.NewNetwork(n.source, n.preferredTarget.Precision, define)
	if err != nil {
		return nil, err
	}
	derived.preferredTarget = n.preferredTarget
	derived.allowsOffloading = n.allowsOffloading
	return derived.WithSharedSlot(n, variant), nil
}

// WithTrainingPrecision returns n limited to the precision in which its device computes accurate gradients.
func (n *Network) WithTrainingPrecision() *Network {
	limited := *n
	if n.device.provider.upcastsTraining {
		limited.preferredTarget = n.preferredTarget.LimitPrecision(graph.Float16Weights)
	}
	return &limited
}

// WithInt8MatMul returns n with dynamic int8 quantization of its large matrix products, if that is faster on the
// device. It shares the session slot of n.
func (n *Network) WithInt8MatMul() *Network {
	if n.device.IsGPU || !HasInt8Kernels() {
		return n
	}
	quantized := *n
	quantized.preferredTarget.Int8MatMul = true
	return quantized.WithSharedSlot(n, "int8 "+n.variant)
}

// WithWeightBits returns n with its weights stored in 16, 8 or 4 bits. It shares the session slot of n.
func (n *Network) WithWeightBits(bits int) *Network {
	target := n.preferredTarget
	target.WeightBits = bits % 16 // Precision selects 16 bits
	target.MinWinogradPixels = 0  // Winograd convolution would amplify the quantization error
	target.Requantizes = bits == 8 && weights.HasQuantizedTensors(n.source)
	lacksFloat16 := n.device.IsGPU && n.device.Target.Precision == graph.Float32
	if !lacksFloat16 {
		target.Precision = max(target.Precision, graph.Float16Weights)
	}
	if target.Precision == graph.BFloat16 {
		target = target.LimitPrecision(graph.BFloat16)
	}
	quantized := *n
	quantized.preferredTarget = target
	return &quantized
}

// WithWeightDeltas returns n with deltas, by weight name, applied to its weights. It shares the session slot of n.
func (n *Network) WithWeightDeltas(deltas map[string][]weights.WeightDelta) *Network {
	merged := *n
	merged.source = weights.MergedSource{Source: n.source, Deltas: deltas}
	return merged.WithSharedSlot(n, n.variant)
}

// Run computes the outputs. After a float16 overflow it retries in a wider type, which later runs also use.
func (n *Network) Run(ctx context.Context, inputs graph.Inputs) ([]tensor.Tensor, error) {
	return n.RunWithBindings(ctx, inputs, Bindings{})
}

// RunWithBindings is Run with some inputs and outputs in device memory. The result for a bound output is empty.
func (n *Network) RunWithBindings(
	ctx context.Context, inputs graph.Inputs, bindings Bindings,
) ([]tensor.Tensor, error) {
	inputs = bindings.mergeInputs(inputs)
	sizes, err := n.Graph.InferSymbolValues(inputs)
	if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", n.displayName(), err)
	}
	subBatches := n.Graph.SplitBatch(inputs, sizes, n.selectWorkerCount())
	key := sessionKey{variant: n.variant, target: n.selectTarget(sizes)}
	return n.run(ctx, n, key, runRequest{sizes: sizes, subBatches: subBatches, bindings: bindings})
}

// selectWorkerCount returns one worker per core for a small network on the CPU, and otherwise 1.
func (n *Network) selectWorkerCount() int {
	const maxElementCount = 64e6 // in the weights and the summed outputs of all workers
	if n.device.IsGPU {
		return 1
	}
	threadCount := countCPUThreads()
	if n.ParameterCount()+threadCount*n.Graph.CountSummedOutputElements() > maxElementCount {
		return 1
	}
	return threadCount
}

func (n *Network) displayName() string { return n.source.Name() }

// maxMergedParameterCount is the size of the largest network into which a LoRA is merged. Above it, each new LoRA
// strength would write gigabytes, so the LoRA runs unmerged.
const maxMergedParameterCount = 1.5e9

func (n *Network) buildSessionSpec(ctx context.Context, target graph.Target) (sessionSpec, error) {
	if target.OffloadedFraction > 0 {
		log.Printf("%s offloads %.0f%% of its matrices to RAM", n.displayName(), 100*target.OffloadedFraction)
	}
	merged, hasDeltas := n.source.(weights.MergedSource)
	if hasDeltas && (n.ParameterCount() > maxMergedParameterCount || target.WeightBits > 0) {
		unmerged := merged.SplitLowRankDeltas(n.Graph.ListLinearWeights())
		program := n.Graph.WithUnmergedLoRA(unmerged.Ranks).Lower(target)
		return n.device.buildProgramSpec(ctx, program, unmerged)
	}
	return n.device.buildProgramSpec(ctx, n.Graph.Lower(target), n.source)
}
