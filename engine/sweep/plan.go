package sweep

import (
	"cmp"
	"context"
	"hash/maphash"
	"image"
	"iter"
	"slices"

	"eddy/engine/imagegrid"
	"eddy/engine/modelcache"
	"eddy/engine/request"
)

// A Plan is a validated sweep whose cells are resolved on demand.
type Plan struct {
	Title, Caption        string // the settings that all cells share
	Device                string
	Warnings              []string
	RowCount, ColumnCount int

	resolver     *resolver
	maxImageSize image.Point
	duplicates   duplicateReport
}

// An IndexedCell is a cell with its index in row-major order.
type IndexedCell struct {
	Cell
	Index int
}

// BuildPlan opens the sweep's models and validates each value of each axis. Its cost is linear in the lengths of
// the axes, not in their product.
func (s Sweep) BuildPlan(ctx context.Context, cache *modelcache.ModelCache, onStatus func(string)) (*Plan, error) {
	completed, err := s.withDefaultColumnAxis(ctx, cache, onStatus)
	if err != nil {
		return nil, err
	}
	if err := completed.validateAxes(); err != nil {
		return nil, request.NewValidationError(err)
	}
	completed, err = completed.withImportedImages()
	if err != nil {
		return nil, err
	}
	plan := &Plan{resolver: newResolver(completed, cache, onStatus)}
	lengths := plan.resolver.layout.listLengths()
	plan.RowCount = multiplyLengths(lengths[:len(completed.RowAxes)])
	plan.ColumnCount = multiplyLengths(lengths[len(completed.RowAxes):])

	validation := newValidator(plan.resolver)
	if completed.HasAxis("distilled") && !s.HasAxis("distilled") {
		validation.generalWarnings.add("This model has distilled guidance, so that is compared. " +
			"Give a list of w to compare true CFG, which takes a second model evaluation.")
	}
	if err := validation.validateSweep(ctx); err != nil {
		return nil, err
	}
	plan.Title, plan.Caption = validation.describeSharedSettings()
	plan.Device = validation.sample[0].info.Device
	plan.maxImageSize = validation.maxImageSize
	plan.duplicates = findDuplicates(plan.resolver.layout, validation.sample)
	plan.Warnings = slices.Concat(
		validation.generalWarnings, validation.listIneffectiveSettingWarnings(), plan.duplicates.warnings)
	return plan, nil
}

// ValidateImageGridSize rejects a plan that is too large for one image grid.
func (p *Plan) ValidateImageGridSize() error {
	return imagegrid.ValidateSize(p.RowCount, p.ColumnCount, p.maxImageSize)
}

// EnumerateCells yields each distinct cell whose index isSelected accepts, and ends after an error. Cells that share
// weights are adjacent, so that no weights are loaded twice.
func (p *Plan) EnumerateCells(ctx context.Context, isSelected func(index int) bool) iter.Seq2[IndexedCell, error] {
	axes := slices.Clone(p.resolver.layout)
	slices.SortStableFunc(axes, func(a, b layoutAxis) int { return cmp.Compare(rankLoadCost(b), rankLoadCost(a)) })
	return func(yield func(IndexedCell, error) bool) {
		hashSeed := maphash.MakeSeed()
		seenHashes := map[uint64]bool{}
		for index := range axes.enumerateIndexes(axes.listLengths()) {
			if !isSelected(index) {
				continue
			}
			cell, err := p.resolver.resolveCell(ctx, index)
			if err != nil {
				yield(IndexedCell{}, err)
				return
			}
			hash := maphash.Comparable(hashSeed, cell)
			if !seenHashes[hash] && !yield(IndexedCell{Cell: cell, Index: index}, nil) {
				return
			}
			seenHashes[hash] = true
		}
	}
}

// rankLoadCost is higher for an axis whose change of value loads more weights.
func rankLoadCost(axis layoutAxis) int {
	hasLoRATag := func(prompt string) bool { return request.StripLoRATags(prompt) != prompt }
	switch {
	case axis.Key == ModelSetting.Key:
		return 2
	case slices.Contains([]string{"lora", "vae", "weights"}, axis.Key):
		return 1
	case axis.Key == "prompt" && slices.ContainsFunc(axis.Values, hasLoRATag):
		return 1
	}
	return 0
}

// ResolveGrid resolves all cells at once.
func (p *Plan) ResolveGrid(ctx context.Context) (Grid, error) {
	grid := Grid{Title: p.Title, Caption: p.Caption, Warnings: p.Warnings}
	rowAxes := p.resolver.layout[:len(p.resolver.RowAxes)]
	columnAxes := p.resolver.layout[len(p.resolver.RowAxes):]
	for column := range p.ColumnCount {
		grid.ColumnLabels = append(grid.ColumnLabels, columnAxes.formatLabel(column))
	}
	for row := range p.RowCount {
		cells := make([]Cell, p.ColumnCount)
		for column := range cells {
			cell, err := p.resolver.resolveCell(ctx, row*p.ColumnCount+column)
			if err != nil {
				return Grid{}, err
			}
			cells[column] = cell
		}
		grid.RowLabels = append(grid.RowLabels, rowAxes.formatLabel(row*p.ColumnCount))
		grid.Cells = append(grid.Cells, cells)
	}
	return grid, nil
}
