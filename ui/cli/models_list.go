package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"eddy/engine/device"
	"eddy/models"
	"eddy/models/catalog"
)

type modelsReport struct {
	Items        []itemReport         `json:"items"`
	SearchPaths  []string             `json:"folders"`
	Catalog      []catalogEntryReport `json:"catalogue"`
	MemoryBudget uint64               `json:"memory"`
	Warnings     []string             `json:"notes"`
}

type itemReport struct {
	models.InstalledItem
	FitsInMemory *bool `json:"fits,omitempty"` // only for a model that loads
}

type catalogEntryReport struct {
	catalog.Entry
	catalog.MemoryEstimate
	FitsInMemory bool `json:"fits"`
	IsDownloaded bool `json:"downloaded"`
}

func (p *Program) listModels(ctx context.Context) error {
	p.setStatus("Scanning the model directories")
	items, scanErrors := p.ModelLoader.ListInstalled(ctx)
	searchPaths, _ := p.ModelLoader.Locator().ListSearchPaths() // scanErrors includes this error
	report := modelsReport{
		SearchPaths:  append([]string{}, searchPaths...),
		MemoryBudget: uint64(device.NewCPU().MemoryBudget),
	}
	report.Items = p.inspectItems(ctx, items)
	p.clearStatus()
	if err := ctx.Err(); err != nil {
		return err
	}
	report.Catalog = p.buildCatalogReports()
	report.Warnings = p.printScanErrors(scanErrors)
	if p.printsJSON {
		return p.printJSON(report)
	}
	table := p.newTableWriter()
	writeUsableItems(table, report.Items)
	writeUnusableItems(table, report.Items)
	writeComponentDownloads(table, report.Items)
	p.writeModelDirectories(table, report.SearchPaths)
	writeCatalog(table, report.Catalog)
	return table.Flush()
}

// inspectItems estimates the memory of each model among items, until ctx is done.
func (p *Program) inspectItems(ctx context.Context, items []models.InstalledItem) []itemReport {
	reports := []itemReport{}
	for _, item := range items {
		if ctx.Err() != nil {
			break
		}
		if !item.IsInspected() {
			p.setStatus("Inspecting " + item.Name)
			item = p.ModelLoader.InspectModel(item)
		}
		report := itemReport{InstalledItem: item}
		if item.MemoryBytes > 0 {
			report.FitsInMemory = new(item.FitsInMemory())
		}
		reports = append(reports, report)
	}
	return reports
}

func (p *Program) buildCatalogReports() []catalogEntryReport {
	var reports []catalogEntryReport
	for _, entry := range catalog.ListEntries() {
		estimate := entry.EstimateMemory()
		reports = append(reports, catalogEntryReport{
			Entry:          entry,
			MemoryEstimate: estimate,
			FitsInMemory:   estimate.FitsInMemory(),
			IsDownloaded:   p.ModelLoader.IsDownloaded(entry),
		})
	}
	return reports
}

func writeUsableItems(table io.Writer, items []itemReport) {
	writeTableRow(table, "KIND", "NAME", "FAMILY", "SIZE", "MEMORY")
	for _, kind := range models.SupportedKinds {
		for _, item := range items {
			if item.Kind == kind && item.ErrorMessage == "" {
				size := humanize.Bytes(uint64(item.SizeBytes))
				writeTableRow(table, kind.DisplayName(), item.Name, item.FormatFamily(), size, item.DescribeMemoryFit())
			}
		}
	}
}

func writeUnusableItems(table io.Writer, items []itemReport) {
	isUnusable := func(item itemReport) bool { return item.ErrorMessage != "" }
	if slices.ContainsFunc(items, isUnusable) {
		writeHeading(table, "Cannot be used:")
	}
	for _, item := range items {
		if isUnusable(item) {
			writeTableRow(table, "  "+item.Name, humanize.Bytes(uint64(item.SizeBytes)), item.ErrorMessage)
		}
	}
}

func writeComponentDownloads(table io.Writer, items []itemReport) {
	downloadsByName := map[string]catalog.Entry{}
	for _, item := range items {
		for _, download := range item.ComponentDownloads {
			downloadsByName[download.Name] = download
		}
	}
	if len(downloadsByName) > 0 {
		writeHeading(table, "What they lack (eddy models pull NAME):")
	}
	for _, name := range slices.Sorted(maps.Keys(downloadsByName)) {
		download := downloadsByName[name]
		writeTableRow(table, append([]string{"  " + name, download.Title}, download.FormatDetails()...)...)
	}
}

func (p *Program) writeModelDirectories(table io.Writer, searchPaths []string) {
	writeHeading(table, "Search paths (eddy models add DIRECTORY):")
	writeTableRow(table, "  "+p.getConfig().ModelsDirectory)
	for _, directory := range searchPaths {
		writeTableRow(table, "  "+directory)
	}
	writeTableRow(table, "  "+p.ModelLoader.Hub.ResolveCacheDirectory())
}

func writeCatalog(table io.Writer, entries []catalogEntryReport) {
	writeHeading(table, "Catalog (eddy models pull NAME):")
	for _, entry := range entries {
		details := entry.FormatDetails()
		if entry.IsDownloaded {
			details[0] = "downloaded" // instead of the download size
		}
		writeTableRow(table, append([]string{"  " + entry.Name}, details...)...)
	}
}

func writeHeading(table io.Writer, heading string) { fmt.Fprintf(table, "\n%s\n", heading) }

func writeTableRow(table io.Writer, cells ...string) {
	separatorReplacer := strings.NewReplacer("\t", " ", "\n", " ")
	escapedCells := make([]string, len(cells))
	for i, cell := range cells {
		escapedCells[i] = separatorReplacer.Replace(escapeControlCharacters(cell))
	}
	fmt.Fprintln(table, strings.Join(escapedCells, "\t"))
}
