package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/models"
	"eddy/models/catalog"
	"eddy/models/discovery"
	"eddy/models/locator"
)

type itemDetailsReport struct {
	models.InstalledItem
	discovery.Details
}

func (p *Program) newInfoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "info IMAGE|MODEL|LORA|VAE|EMBEDDING",
		Short:   "Show an image's generation parameters (PNG info), or describe a checkpoint, LoRA, VAE or embedding",
		Example: "  eddy info fox.png\n  eddy info starter\n  eddy info ink.safetensors",
		Args:    requireOneArgument("image or model"),
		RunE: func(_ *cobra.Command, args []string) error {
			if isImageOrParametersFile(args[0]) {
				return p.describeImage(args[0])
			}
			return p.describeModel(args[0])
		},
	}
}

func (p *Program) describeModel(reference string) error {
	model, err := p.ModelLoader.LoadModelOffline(reference, device.NewCPU())
	if wrongKind, isWrongKind := errors.AsType[locator.WrongKindError](err); isWrongKind {
		return p.describeItem(p.ModelLoader.NewInstalledItem(wrongKind.Item, nil))
	}
	if err != nil {
		return p.describeUnloadableModel(reference, err)
	}
	info := model.Info()
	estimate, err := catalog.EstimateModelMemory(model)
	if err != nil {
		return err
	}
	report := map[string]any{
		"model":      info.Name,
		"family":     info.Family,
		"weights":    info.ParameterCount,
		"kind":       discovery.Model,
		"memory":     estimate.MemoryBytes,
		"takes_text": !info.Unconditional,
		"references": info.ReferenceFormat.MaxCount,
		"defaults":   info.Defaults,
		"examples":   info.ExamplePrompts,
		"subjects":   info.SupportedSubjects,
		"notes":      info.Warnings,
	}
	return p.printResult(report, formatModelRows(info, estimate)...)
}

func formatModelRows(info engine.ModelInfo, estimate catalog.MemoryEstimate) []resultRow {
	rows := []resultRow{
		newRow("model", info.Name),
		newRow("family", info.Family),
		newRow("weights", humanize.SIWithDigits(float64(info.ParameterCount), 1, "")),
		newRow("memory", estimate.DescribeMemoryFit()),
	}
	if info.Unconditional {
		rows = append(rows, newRow("text", "none: a prompt and w do not apply"))
	}
	if maxCount := info.ReferenceFormat.MaxCount; maxCount > 0 {
		rows = append(rows, newRow("reference images", fmt.Sprintf("up to %d", maxCount)))
	}
	isShown := func(setting request.Setting) bool {
		isApplicable := !setting.ModelSpecific || info.SupportsSetting(setting)
		return isApplicable && setting.Kind != request.KindText && setting.Key != "seed"
	}
	rows = append(rows, formatSettingRows(info.Defaults, isShown)...)
	rows = append(rows,
		newRow("examples", strings.Join(info.ExamplePrompts, "\n")),
		newRow("subjects", strings.Join(info.SupportedSubjects, ", ")),
		newRow("warnings", strings.Join(info.Warnings, "\n")),
	)
	return removeEmptyRows(rows...)
}

// describeUnloadableModel describes an intact checkpoint that Eddy cannot run. For anything else it returns loadErr.
func (p *Program) describeUnloadableModel(reference string, loadErr error) error {
	item, err := p.ModelLoader.ResolveItem(reference)
	if err != nil || isDirectory(item.Path) || models.Families.FindByName(item.Family).OmitsFileSummary {
		return loadErr
	}
	return p.describeItem(p.ModelLoader.NewInstalledItem(item, loadErr))
}

func isDirectory(path string) bool { return fsutil.NewOSDirectory(path).Exists() }

func (p *Program) describeItem(item models.InstalledItem) error {
	details, err := discovery.ReadDetails(item.Item)
	if err != nil {
		return err
	}
	rows := slices.Concat(formatItemRows(item), formatDetailRows(details))
	rows = append(rows, newRow("problem", item.ErrorMessage), formatDownloadRow(item))
	return p.printResult(itemDetailsReport{InstalledItem: item, Details: details}, removeEmptyRows(rows...)...)
}

func formatItemRows(item models.InstalledItem) []resultRow {
	return []resultRow{
		newRow(item.Kind.DisplayName(), item.Name),
		newRow("family", item.FormatFamily()),
		newRow("size", humanize.Bytes(uint64(item.SizeBytes))),
		newRow("memory", item.DescribeMemoryFit()),
		newRow("path", item.Path),
	}
}

func formatDetailRows(details discovery.Details) []resultRow {
	ranks := make([]string, len(details.Ranks))
	for i, rank := range details.Ranks {
		ranks[i] = fmt.Sprint(rank)
	}
	rows := []resultRow{
		newRow("rank", strings.Join(ranks, ", ")),
		newRow("trigger words", strings.Join(details.TriggerWords, ", ")),
		newRow("commonest tags", strings.Join(details.Tags, ", ")),
	}
	if details.VectorCount > 0 {
		rows = append(rows, newRow("vectors", fmt.Sprint(details.VectorCount)))
	}
	return rows
}

// formatDownloadRow lists the commands that download the components that item lacks.
func formatDownloadRow(item models.InstalledItem) resultRow {
	return newRow("to get them", strings.Join(catalog.FormatPullCommands(item.ComponentDownloads), "\n"))
}

func formatSettingRows(req request.Request, isShown func(request.Setting) bool) []resultRow {
	var rows []resultRow
	for _, setting := range request.Settings {
		if value := setting.FormatValue(req); value != "" && isShown(setting) {
			rows = append(rows, newRow(setting.Key, value))
		}
	}
	return rows
}
