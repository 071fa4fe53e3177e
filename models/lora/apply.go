package lora

import (
	"fmt"
	"maps"
	"slices"

	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// Apply adds the LoRA's weight deltas to targets, scaled by textEncoderStrength for text encoders and by
// denoiserStrength for the others. It returns an error if a layer matches no target.
func (l LoRA) Apply(textEncoderStrength, denoiserStrength float64, targets ...*Target) error {
	layerNames := slices.Sorted(maps.Keys(l.layers))
	for _, target := range targets {
		layerNames = target.removeDuplicateAliases(layerNames)
	}
	for _, layerName := range layerNames {
		if err := l.applyLayer(layerName, textEncoderStrength, denoiserStrength, targets); err != nil {
			return err
		}
	}
	return nil
}

func (l LoRA) applyLayer(layerName string, textEncoderStrength, denoiserStrength float64, targets []*Target) error {
	layer := l.layers[layerName]
	for _, target := range targets {
		targetLayers := target.findLayers(layerName)
		if targetLayers == nil {
			continue
		}
		delta := weightDelta{scaledDelta: layer.weight, layer: layer, strength: denoiserStrength}
		if target.IsTextEncoder {
			delta.strength = textEncoderStrength
		}
		if err := target.addDelta(delta, layerName, targetLayers, ".weight"); err != nil {
			return err
		}
		delta.scaledDelta = layer.bias
		return target.addDelta(delta, layerName, targetLayers, ".bias")
	}
	return fmt.Errorf("the model has no layer %.100q", layerName)
}

// addDelta splits delta by rows among the tensors of layers whose keys end in keySuffix. An empty delta is ignored.
func (t *Target) addDelta(delta weightDelta, layerName string, layers []weights.StackedLayer, keySuffix string) error {
	if !delta.isValid() {
		return nil
	}
	ranges, shape := t.computeRowRanges(layers, keySuffix)
	if shape == nil {
		return fmt.Errorf("the model has no %.100s", layerName+keySuffix)
	}
	deltaShape := []int{delta.rowCount, delta.columnCount}
	if !slices.Equal(deltaShape, []int{shape[0], tensor.CountElements(shape[1:])}) {
		return fmt.Errorf("its %.100s is %v, where the model has %v", layerName, deltaShape, shape)
	}
	if keySuffix == ".weight" {
		normAxis, ok := delta.layer.resolveDoRANormAxis(shape)
		if !ok {
			return fmt.Errorf("the magnitudes of its %.100s do not match the model's %v", layerName, shape)
		}
		delta.normAxis = normAxis
	}
	if delta.strength == 0 {
		return nil
	}
	delta.allRanges = ranges
	for _, targetRange := range ranges {
		delta.targetRange = targetRange
		t.WeightDeltas[targetRange.key] = append(t.WeightDeltas[targetRange.key], delta)
	}
	return nil
}

// computeRowRanges returns the rows of each layer's tensor in their concatenation along axis 0, and the shape of that
// concatenation. Both are nil if the target lacks one of the tensors.
func (t *Target) computeRowRanges(layers []weights.StackedLayer, keySuffix string) (ranges rowRanges, shape []int) {
	rowCount := 0
	for _, layer := range layers {
		key := layer.Name + keySuffix
		shape = t.shapes[key]
		if len(shape) == 0 {
			return nil, nil
		}
		ranges = append(ranges, rowRange{
			key: key, start: rowCount, end: rowCount + shape[0], hasSwappedHalves: layer.HasSwappedHalves,
		})
		rowCount += shape[0]
	}
	return ranges, append([]int{rowCount}, shape[1:]...)
}
