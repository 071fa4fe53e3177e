package cli

import (
	"context"
	"errors"
	"image"
	"maps"
	"slices"
	"time"

	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/sweep"
	"eddy/models/filematch"
)

// A sweepRun generates the cells of one shard, and saves their table and image grid.
type sweepRun struct {
	*Program
	parameterImport parameterImportFlag
	modelCache      *modelcache.ModelCache
	plan            *sweep.Plan
	shard           shard
	cellDirectory   sweep.CellDirectory // "" without --cells

	gridOutput *outputPath                // nil if no image grid is saved
	grid       sweep.Grid                 // resolved only with gridOutput
	cellImages map[sweep.Cell]image.Image // filled only with gridOutput

	store                cellStore         // cellDirectory, checkpoint or nil
	checkpoint           *sweep.Checkpoint // nil with --cells, or if the cache is not writable
	isCheckpointReadOnly bool              // saving a cell in it has failed

	records []sweep.CellRecord
	report  sweepReport
}

type sweepReport struct {
	GridPath       string       `json:"sheet,omitempty"`
	TablePath      string       `json:"table,omitempty"`
	GeneratedCount int          `json:"made"`
	SkippedCount   int          `json:"skipped"`
	Seconds        float64      `json:"seconds"` // the duration of all cells
	Warnings       []string     `json:"notes"`
	Cells          []cellReport `json:"cells"`
}

type cellReport struct {
	Path            string  `json:"path,omitempty"`
	ClippedFraction float64 `json:"clipped"`
	gallery.GenerationParameters
}

// preparePlan validates the sweep and its outputs before any image is generated.
func (r *sweepRun) preparePlan(ctx context.Context, definition sweep.Sweep, mask maskFile) (err error) {
	if err := r.downloadOverrides(ctx, definition.SettingValues); err != nil {
		return err
	}
	if err := r.mergeImportedSettings(ctx, definition); err != nil {
		return err
	}
	if err := r.importMask(ctx, definition, mask); err != nil {
		return err
	}
	var checkpointWarnings []string
	if r.cellDirectory == "" {
		checkpointWarnings = r.openCheckpoint(definition)
	} else {
		r.store = r.cellDirectory
	}
	r.plan, err = definition.BuildPlan(ctx, r.modelCache, r.setStatus)
	if err != nil {
		return err
	}
	r.clearStatus()
	if err := r.validateOutputs(); err != nil {
		return err
	}
	if r.gridOutput != nil {
		r.grid, err = r.plan.ResolveGrid(ctx)
		if err != nil {
			return err
		}
	}
	r.printMessage("Comparing %d×%d on the %s: %s", r.plan.RowCount, r.plan.ColumnCount, r.plan.Device, r.plan.Caption)
	warnings := slices.Concat(r.parameterImport.parameters.Unsupported, r.plan.Warnings, checkpointWarnings)
	r.report.Warnings = r.printWarnings(warnings...)
	return nil
}

// mergeImportedSettings adds the settings of --like to definition.
// A sweep over models gets all of them, since it resets those that each model does not support.
func (r *sweepRun) mergeImportedSettings(ctx context.Context, definition sweep.Sweep) error {
	if r.parameterImport.path == "" || definition.HasAxis(sweep.ModelSetting.Key) {
		maps.Copy(definition.SettingValues, r.parameterImport.parameters.SettingValues)
		return nil
	}
	model, err := r.modelCache.LoadModel(ctx, definition.Model, r.setStatus)
	if err != nil {
		return err
	}
	r.parameterImport.mergeSettings(definition.SettingValues, model)
	return nil
}

func (r *sweepRun) importMask(ctx context.Context, definition sweep.Sweep, mask maskFile) error {
	if mask.path == "" {
		return nil
	}
	firstModel := definition.ListModels()[0] // all models have the same RAM budget
	model, err := r.modelCache.LoadModel(ctx, firstModel, r.setStatus)
	if err != nil {
		return err
	}
	return mask.importMaskSetting(definition.SettingValues, model.Info())
}

func (r *sweepRun) validateOutputs() error {
	var errs []error
	if r.cellDirectory != "" {
		errs = append(errs, fsutil.EnsureWritableDirectory(string(r.cellDirectory)))
		errs = append(errs, r.cellDirectory.ValidateTable(r.shard.formatTableFileName()))
	}
	if r.gridOutput != nil {
		errs = append(errs, r.gridOutput.ensureWritable())
		errs = append(errs, r.plan.ValidateImageGridSize())
	}
	return errors.Join(errs...)
}

func (r *sweepRun) generateCells(ctx context.Context) error {
	startTime := time.Now()
	defer func() { r.report.Seconds = time.Since(startTime).Seconds() }()
	isSelected, cellCount := r.shard.selectCells(r.plan.RowCount, r.plan.ColumnCount)
	duplicates := r.plan.NewDuplicateDetector()
	var previousFileSet sweep.FileSet
	for cell, err := range r.plan.EnumerateCells(ctx, isSelected) {
		if err != nil {
			return err
		}
		if cell.FileSet() != previousFileSet {
			filematch.RecordUsedPaths(r.ModelLoader, cell.ModelReference, cell.Request)
			previousFileSet = cell.FileSet()
		}
		generated, err := r.loadOrGenerateCell(ctx, cell.Cell, r.newProgressCallback(len(r.records), cellCount))
		if err != nil {
			return err
		}
		r.addRecord(cell.Cell, generated)
		r.addWarnings(duplicates.AddImage(cell.Index, generated.Image)...)
	}
	return nil
}

// loadOrGenerateCell loads a cell that an earlier run has saved, or else generates and saves it.
func (r *sweepRun) loadOrGenerateCell(
	ctx context.Context, cell sweep.Cell, onProgress func(pipeline.Progress),
) (gallery.GeneratedImage, error) {
	if r.store != nil {
		if stored, exists := r.store.Load(cell); exists {
			r.report.SkippedCount++
			return stored, nil
		}
	}
	generated, err := cell.GenerateImage(ctx, r.modelCache, pipeline.Callbacks{OnProgress: onProgress})
	if err != nil {
		return gallery.GeneratedImage{}, err
	}
	if err := r.saveCell(cell, generated); err != nil {
		return gallery.GeneratedImage{}, err
	}
	r.report.GeneratedCount++
	return generated, nil
}

func (r *sweepRun) addRecord(cell sweep.Cell, generated gallery.GeneratedImage) {
	record := sweep.CellRecord{Cell: cell, ClippedFraction: sweep.ComputeClippedFraction(generated.Image)}
	record.Hashes = generated.Hashes
	r.records = append(r.records, record)
	if r.gridOutput != nil {
		r.cellImages[cell] = generated.Image
	}
}

func (r *sweepRun) addWarnings(warnings ...string) {
	if len(warnings) > 0 {
		r.clearStatus()
		r.report.Warnings = append(r.report.Warnings, r.printWarnings(warnings...)...)
	}
}

// writeResults reports the finished cells. If isComplete, it first saves the table and the image grid.
func (r *sweepRun) writeResults(isComplete bool) error {
	r.clearStatus()
	r.report.Cells = r.buildCellReports()
	if r.cellDirectory != "" || r.report.SkippedCount > 0 {
		r.printMessage("Generated %d cells, and skipped %d existing cells.",
			r.report.GeneratedCount, r.report.SkippedCount)
	}
	var tableErr, gridErr error
	if r.cellDirectory != "" && isComplete {
		r.report.TablePath, tableErr = r.cellDirectory.WriteTable(r.shard.formatTableFileName(), r.records)
	}
	if r.gridOutput != nil && isComplete {
		gridErr = r.saveImageGrid()
	}
	for _, path := range []string{r.report.TablePath, r.report.GridPath} {
		if path != "" {
			r.printPath(path)
		}
	}
	return errors.Join(tableErr, gridErr, r.printResult(r.report))
}

func (r *sweepRun) buildCellReports() []cellReport {
	reports := make([]cellReport, len(r.records))
	for i, record := range r.records {
		reports[i] = cellReport{
			ClippedFraction:      record.ClippedFraction,
			GenerationParameters: record.GenerationParameters,
		}
		if r.cellDirectory != "" {
			reports[i].Path = r.cellDirectory.ResolveCellPath(record.Cell)
		}
	}
	return reports
}

func (r *sweepRun) saveImageGrid() error {
	encode, warning, err := r.grid.RenderImageGrid(func(cell sweep.Cell) image.Image { return r.cellImages[cell] })
	if err != nil {
		return err
	}
	if warning != "" {
		r.addWarnings(warning)
	}
	path, err := r.gridOutput.saveImage(r.grid.Title+" compared", encode, 0)
	if err != nil {
		return err
	}
	r.report.GridPath = path
	return nil
}
