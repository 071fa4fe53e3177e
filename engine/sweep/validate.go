package sweep

import (
	"context"
	"fmt"
	"image"
	"slices"

	"eddy/engine"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/textutil"
)

const (
	maxSampleSize   = 1000 // cells that are compared with each other before a sweep starts
	maxWarningCount = 5    // of each kind
)

// A warningList holds up to maxWarningCount distinct warnings.
type warningList []string

func (l *warningList) add(warning string) {
	if len(*l) < maxWarningCount && !slices.Contains(*l, warning) {
		*l = append(*l, warning)
	}
}

// A sampledCell is a cell with the identity of its computation.
type sampledCell struct {
	IndexedCell
	info                engine.ModelInfo
	computationKey      string // includes the digest of the weights
	ineffectiveSettings []pipeline.IneffectiveSetting
}

// A validator checks the cells of a sweep, and collects what they share and the warnings about them.
type validator struct {
	*resolver
	sample          []sampledCell
	generalWarnings warningList

	sharedSettings    map[string]string // the values that all checked cells have
	maxImageSize      image.Point
	unsupportedReason string // for the caption, so that the image grid explains a row of identical images
}

func newValidator(r *resolver) *validator { return &validator{resolver: r} }

// validateSweep checks all combinations of the first values of each axis, and then each remaining value once.
func (v *validator) validateSweep(ctx context.Context) error {
	checkedLengths := v.layout.listLengths()
	for index, axis := range v.layout {
		if axis.isSeed() {
			checkedLengths[index] = min(checkedLengths[index], 2)
		}
	}
	sampleLengths := slices.Clone(checkedLengths)
	for multiplyLengths(sampleLengths) > maxSampleSize {
		longest := slices.Index(sampleLengths, slices.Max(sampleLengths))
		sampleLengths[longest] = (sampleLengths[longest] + 1) / 2
	}
	for index := range v.layout.enumerateIndexes(sampleLengths) {
		if err := v.sampleCell(ctx, index); err != nil {
			return err
		}
	}
	for axisIndex, axis := range v.layout {
		for position := sampleLengths[axisIndex]; position < checkedLengths[axisIndex]; position++ {
			if _, _, err := v.validateCell(ctx, position*axis.stride); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *validator) validateCell(ctx context.Context, index int) (parsedCell, engine.Model, error) {
	parsed, err := v.parseCell(ctx, index)
	if err != nil {
		return parsed, nil, v.layout.labelImageError(err, index)
	}
	prepared, err := pipeline.PrepareModel(parsed.model, parsed.request)
	if err != nil {
		return parsed, nil, v.layout.labelImageError(err, index)
	}
	v.recordSettings(prepared.Info().ResolveWeightPrecision(parsed.request))
	for _, reason := range parsed.unsupportedReasons {
		v.generalWarnings.add("The model " + reason + ".")
		v.unsupportedReason = parsed.unsupportedReasons[0]
	}
	if len(v.generalWarnings) < maxWarningCount {
		v.addGeneralWarnings(prepared, parsed.request)
	}
	return parsed, prepared, nil
}

func (v *validator) sampleCell(ctx context.Context, index int) error {
	parsed, prepared, err := v.validateCell(ctx, index)
	if err != nil {
		return err
	}
	cell, err := v.buildCell(parsed, prepared.Info())
	if err != nil {
		return err
	}
	v.sample = append(v.sample, sampledCell{
		Cell: cell, Index: index,
		info:                prepared.Info(),
		computationKey:      cell.ModelDigest + pipeline.BuildComputationKey(prepared, cell.Request),
		ineffectiveSettings: pipeline.ListIneffectiveSettings(prepared, parsed.request),
	})
	return nil
}

func (v *validator) recordSettings(req request.Request) {
	if v.sharedSettings == nil {
		v.sharedSettings = req.FormatSettings()
	}
	for _, setting := range request.Settings {
		if value, isShared := v.sharedSettings[setting.Key]; isShared && value != setting.FormatValue(req) {
			delete(v.sharedSettings, setting.Key)
		}
	}
	size := req.ComputeOutputSize()
	v.maxImageSize = image.Pt(max(v.maxImageSize.X, size.Width), max(v.maxImageSize.Y, size.Height))
}

func (v *validator) addGeneralWarnings(model engine.Model, req request.Request) {
	if model.Info().IsGuidanceDistilled() && v.HasAxis("guidance") && !v.HasAxis("distilled") {
		v.generalWarnings.add(fmt.Sprintf("Here w acts on top of the model's distilled guidance, "+
			"which stays at %v. That can be compared too, as distilled.", req.DistilledGuidanceScale))
	}
	for _, warning := range pipeline.ListGeneralWarnings(model, req) {
		if v.HasAxis("prompt") {
			warning = fmt.Sprintf("%q: %s", textutil.TruncateText(req.Prompt, 30), warning)
		}
		v.generalWarnings.add(warning)
	}
}

// listIneffectiveSettingWarnings omits a setting that is varied, since findDuplicates reports its equivalent values.
func (v *validator) listIneffectiveSettingWarnings() (warnings warningList) {
	var settings []pipeline.IneffectiveSetting
	cellCounts := map[string]int{}
	for _, cell := range v.sample {
		for _, setting := range cell.ineffectiveSettings {
			if cellCounts[setting.Key] == 0 && !v.hasSeveralValues(setting.Key) {
				settings = append(settings, setting)
			}
			cellCounts[setting.Key]++
		}
	}
	for _, setting := range settings {
		if cellCounts[setting.Key] < len(v.sample) {
			setting.Warning = "In some cells only: " + setting.Warning
		}
		warnings.add(setting.Warning)
	}
	return warnings
}

func (v *validator) hasSeveralValues(key string) bool {
	return slices.ContainsFunc(v.layout, func(axis layoutAxis) bool {
		return axis.Key == key && len(axis.Values) > 1
	})
}

func (v *validator) describeSharedSettings() (title, caption string) {
	first := v.sample[0]
	caption = first.Request.FormatCaption(func(setting request.Setting) bool {
		_, isShared := v.sharedSettings[setting.Key]
		return isShared
	})
	if !v.hasSeveralValues(ModelSetting.Key) {
		caption = first.Model + " · " + caption
	}
	title, isShared := v.sharedSettings["prompt"]
	if v.unsupportedReason != "" {
		caption += " · " + v.unsupportedReason
		if !isShared {
			title = v.SettingValues["prompt"]
		}
	}
	return title, caption
}
