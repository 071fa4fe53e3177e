// Package device runs graphs on ONNX Runtime: on the CPU, through WebGPU or through CUDA.
package device

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"eddy/engine/graph"
)

// A Device is the CPU or a GPU, with the execution provider that runs graphs on it.
type Device struct {
	Selector     Selector
	Name         string // for display
	IsGPU        bool
	Target       graph.Target
	MemoryBudget float64 // bytes that networks may use on the device, or 0 if unknown
	// OffloadingBudget is the bytes of RAM that may hold a network's weights, or 0 without separate VRAM.
	OffloadingBudget float64

	provider executionProvider
	index    int
}

// A Selector is auto, cpu, webgpu, cuda or cuda:N.
type Selector string

// Auto selects the first of AutoSelectors that is available.
const Auto Selector = "auto"

// AutoSelectors lists the kinds of device in order of preference.
var AutoSelectors = []Selector{"cuda", "webgpu", "cpu"}

var selectorPattern = regexp.MustCompile(`^(auto|cpu|webgpu|cuda(:\d{1,3})?)$`)

// ParseSelector parses user input, ignoring case and surrounding white space.
func ParseSelector(text string) (Selector, error) {
	normalized := strings.ToLower(strings.TrimSpace(text))
	if !selectorPattern.MatchString(normalized) {
		return "", fmt.Errorf("there is no device %q; choose auto, cpu, webgpu, cuda or cuda:N", text)
	}
	return Selector(normalized), nil
}

// resolveProvider splits a selector other than Auto into its provider and its device index, which defaults to 0.
func (s Selector) resolveProvider() (_ executionProvider, deviceIndex int) {
	providerName, indexText, _ := strings.Cut(string(s), ":")
	deviceIndex, _ = strconv.Atoi(indexText)
	return executionProviders[providerName], deviceIndex
}

// Open initializes a device, and probes which lowerings it computes correctly.
func Open(ctx context.Context, selector Selector) (*Device, error) {
	if _, err := loadRuntime(); err != nil {
		return nil, err
	}
	if selector == Auto {
		return openFirstAvailable(ctx)
	}
	d, err := openDevice(ctx, selector)
	provider, _ := selector.resolveProvider()
	if err != nil && provider.checkHardware != nil {
		if errUnsupported := provider.checkHardware(ctx); errUnsupported != nil {
			return nil, fmt.Errorf("%s is not available: %w", selector, errUnsupported)
		}
	}
	return d, err
}

func openDevice(ctx context.Context, selector Selector) (*Device, error) {
	d := newDevice(selector)
	if !d.IsGPU {
		return d, nil
	}
	err := d.verifyFloat32MatMul(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not available: %s. %s", selector, summarizeORTError(err), d.provider.installHint)
	}
	d.Target = d.loadTarget(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	d.MemoryBudget, d.OffloadingBudget = d.queryGPUMemoryBudgets(ctx)
	return d, nil
}

func openFirstAvailable(ctx context.Context) (d *Device, err error) {
	for _, selector := range AutoSelectors {
		d, err = openDevice(ctx, selector)
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return d, err
}

// NewCPU returns the CPU. ONNX Runtime is not loaded until a network runs, so a model can be inspected without it.
func NewCPU() *Device { return newDevice("cpu") }

// newDevice returns a device that has not been probed.
func newDevice(selector Selector) *Device {
	provider, index := selector.resolveProvider()
	d := &Device{
		Selector: selector,
		Name:     provider.formatDeviceName(index),
		IsGPU:    provider.isGPU,
		Target:   provider.defaultTarget,
		provider: provider,
		index:    index,
	}
	if !d.IsGPU {
		d.MemoryBudget = cpuRAMFraction * float64(QuerySystemMemory())
	}
	return d
}
