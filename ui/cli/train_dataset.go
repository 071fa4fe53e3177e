package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"eddy/engine/textutil"
	"eddy/training"
	"eddy/training/dataset"
)

// maxCaptionLength is the number of characters of a caption that `eddy train --check` prints without --json.
const maxCaptionLength = 80

// checkDataset prints each image of a dataset with its size and caption, and each file that is skipped.
func (c *trainCommand) checkDataset(ctx context.Context, directory string) error {
	scanned, err := training.ScanDataset(ctx, directory, c.getConfig().CacheDirectory, c.setStatus)
	if err == nil {
		config := training.Config{
			DatasetDirectory:     directory,
			ReferenceDirectories: c.settingValues[training.ReferencesOptionKey],
		}
		scanned, err = training.PairDataset(ctx, config, scanned, c.getConfig().CacheDirectory, c.setStatus)
	}
	c.clearStatus()
	if err != nil && len(scanned.Skipped) == 0 {
		return err
	}
	var rows []resultRow
	for i, image := range scanned.Images {
		scanned.Images[i].Caption = image.ApplyTrigger(c.settingValues["trigger"])
		caption := textutil.TruncateText(scanned.Images[i].Caption, maxCaptionLength)
		details := []string{fmt.Sprintf("%dx%d  %s", image.Width, image.Height, image.PrefixRepeats(caption))}
		for _, reference := range image.References {
			details = append(details, "from "+reference.Path)
		}
		rows = append(rows, newRow(image.Path, strings.Join(details, "\n")))
	}
	c.printWarnings(scanned.DescribeRepeats()...)
	c.printDatasetWarnings(scanned, len(scanned.Skipped)+len(scanned.Images))
	c.printMessage("%s can be used, with %s skipped.",
		english.Plural(len(scanned.Images), "image", ""), english.Plural(len(scanned.Skipped), "file", ""))
	return errors.Join(err, c.printResult(scanned, rows...))
}

// printDatasetWarnings prints a line for each skipped file and each image with a warning, up to maxLineCount.
func (c *trainCommand) printDatasetWarnings(scanned dataset.Dataset, maxLineCount int) {
	var lines []string
	for _, skipped := range scanned.Skipped {
		lines = append(lines, fmt.Sprintf("Skipped %s: %s", skipped.Path, skipped.Reason))
	}
	for _, image := range scanned.Images {
		if image.Warning != "" {
			lines = append(lines, fmt.Sprintf("Note on %s: %s", image.Path, image.Warning))
		}
	}
	for _, line := range lines[:min(len(lines), maxLineCount)] {
		c.printMessage("%s", line)
	}
	if len(lines) > maxLineCount {
		c.printMessage("There are %d more such lines, which --check lists.", len(lines)-maxLineCount)
	}
}
