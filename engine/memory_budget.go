package engine

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"eddy/engine/request"
)

// ListPrecisionFallbacks returns the weight precisions to try, in order, for the requested one.
func (m ModelInfo) ListPrecisionFallbacks(requested string) (names []string) {
	if requested != request.AutoWeightPrecision || m.IsSmall() || !slices.Contains(m.OptionalSettings, "weights") {
		return []string{requested}
	}
	for _, option := range request.WeightPrecisions {
		// A GPU stores 16 bits by default. Requesting them explicitly offloads, which is slower than 8 bits.
		if !m.OnGPU || option.Name != "16" {
			names = append(names, option.Name)
		}
	}
	return names
}

// CanFitInMemory reports whether requiredBytes is within the memory budget, or the budget is unknown.
func (m ModelInfo) CanFitInMemory(requiredBytes float64) bool {
	return requiredBytes <= m.MemoryBudget || m.MemoryBudget == 0
}

// FormatMemoryError describes that requiredBytes exceeds the budget. Callers prefix it with a subject.
func (m ModelInfo) FormatMemoryError(requiredBytes float64) string {
	return fmt.Sprintf("needs about %s of memory and the %s has %s available", humanize.Bytes(uint64(requiredBytes)),
		m.Device, humanize.Bytes(uint64(m.MemoryBudget)))
}

// FormatPrecisionWarning describes that the weight precision was lowered to fit the memory budget.
func (m ModelInfo) FormatPrecisionWarning() string {
	return fmt.Sprintf("The weights are stored in %s bits, to fit into %s.", m.WeightPrecision,
		humanize.Bytes(uint64(m.MemoryBudget)))
}
