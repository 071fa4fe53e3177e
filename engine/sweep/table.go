package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/request"
)

// TableFileName is the name of the CSV file in a CellDirectory.
const TableFileName = "cells.csv"

// A CellRecord is the table's data for a finished cell.
type CellRecord struct {
	Cell
	ClippedFraction float64
}

const (
	fileColumn    = "file"
	clippedColumn = "clipped"
)

// listGeneratedColumns returns the names of the columns that formatRecord fills, in its order.
func listGeneratedColumns(settings []request.Setting) []string {
	columns := []string{fileColumn, ModelSetting.Key}
	for _, setting := range settings {
		columns = append(columns, setting.Key)
	}
	return append(columns, clippedColumn, "model-hash", "lora-hashes", "vae-hash")
}

// ValidateTable reports whether WriteTable could read the existing table of this name.
func (d CellDirectory) ValidateTable(name string) error {
	_, err := readTableFile(filepath.Join(string(d), name))
	return err
}

// WriteTable merges records into the CSV file of this name. It preserves the file's dialect, its order, and the
// columns and rows that the user added. A file that cannot be read is an error, and is left unchanged.
func (d CellDirectory) WriteTable(name string, records []CellRecord) (path string, err error) {
	path = filepath.Join(string(d), name)
	file, err := readTableFile(path)
	if err != nil {
		return "", err
	}
	savedHashes, err := d.listCellHashes()
	if err != nil {
		return "", err
	}
	table := newCellTable(file, records)
	table.dropStaleRows(savedHashes)
	table.mergeRecords(d, records)
	if err := fsutil.WriteFileAtomic(path, table.encode); err != nil {
		return "", err
	}
	return path, nil
}

var cellHashPattern = regexp.MustCompile(`(?i)-([0-9a-f]{12})\.png$`)

// parseCellHash returns the hash that ends a cell's file name, or "". It identifies the cell's row, since a
// spreadsheet may have replaced the non-ASCII characters in the rest of the name.
func parseCellHash(fileName string) string {
	match := cellHashPattern.FindStringSubmatch(strings.TrimSpace(fileName))
	if match == nil {
		return ""
	}
	return strings.ToLower(match[1])
}

func (d CellDirectory) listCellHashes() (map[string]bool, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list %s: %w", d, fsutil.UnwrapPathError(err))
	}
	hashes := map[string]bool{}
	for _, entry := range entries {
		hashes[parseCellHash(entry.Name())] = true
	}
	return hashes, nil
}

// A cellTable is a tableFile that has all generated columns.
type cellTable struct {
	*tableFile
	settings         []request.Setting // those that have a column
	generatedIndexes []int             // in the order of listGeneratedColumns
}

// newCellTable adds no column for a setting that none of records persists.
func newCellTable(file *tableFile, records []CellRecord) cellTable {
	table := cellTable{tableFile: file}
	for _, setting := range request.Settings {
		isInRecord := func(record CellRecord) bool { return setting.IsPersistedFor(record.Request) }
		hasColumn := findColumn(file.header, setting.Key) >= 0
		if hasColumn || setting.IsPersistedFor(request.DefaultRequest) || slices.ContainsFunc(records, isInRecord) {
			table.settings = append(table.settings, setting)
		}
	}
	names := listGeneratedColumns(table.settings)
	file.addMissingColumns(names)
	for _, name := range names {
		table.generatedIndexes = append(table.generatedIndexes, findColumn(file.header, name))
	}
	return table
}

func (t cellTable) parseRowHash(row []string) string {
	return parseCellHash(row[t.generatedIndexes[0]])
}

// dropStaleRows deletes the rows of deleted cells, except those with a value in one of the user's columns.
func (t cellTable) dropStaleRows(savedHashes map[string]bool) {
	t.rows = slices.DeleteFunc(t.rows, func(row []string) bool {
		hash := t.parseRowHash(row)
		return hash != "" && !savedHashes[hash] && !t.hasUserValue(row)
	})
}

func (t cellTable) hasUserValue(row []string) bool {
	for index, value := range row {
		if value != "" && !slices.Contains(t.generatedIndexes, index) {
			return true
		}
	}
	return false
}

// mergeRecords rewrites the generated columns in the rows of each record, which restores values that a spreadsheet
// rounded or converted to dates. It appends a row for a record that has none.
func (t cellTable) mergeRecords(directory CellDirectory, records []CellRecord) {
	decimalSeparator := t.detectDecimalSeparator()
	rename := selectDistinctNames(records, func(record CellRecord) request.Request { return record.Request })
	rowsByHash := map[string][][]string{}
	for _, row := range t.rows {
		hash := t.parseRowHash(row)
		rowsByHash[hash] = append(rowsByHash[hash], row)
	}
	for _, record := range records {
		values := t.formatRecord(directory, record, decimalSeparator, rename)
		hash := parseCellHash(values[0])
		if rowsByHash[hash] == nil {
			row := make([]string, len(t.header))
			t.rows = append(t.rows, row)
			rowsByHash[hash] = [][]string{row}
		}
		for _, row := range rowsByHash[hash] {
			for valueIndex, columnIndex := range t.generatedIndexes {
				row[columnIndex] = values[valueIndex]
			}
		}
	}
}

var decimalCommaPattern = regexp.MustCompile(`^-?\d+,\d+$`)

// detectDecimalSeparator returns the separator in the generated numeric columns.
func (t cellTable) detectDecimalSeparator() string {
	for position, name := range listGeneratedColumns(t.settings) {
		setting, _ := request.LookupSetting(name)
		if setting.Kind != request.KindFloat && name != clippedColumn {
			continue
		}
		hasDecimalComma := func(row []string) bool {
			return t.parseRowHash(row) != "" && decimalCommaPattern.MatchString(row[t.generatedIndexes[position]])
		}
		if slices.ContainsFunc(t.rows, hasDecimalComma) {
			return ","
		}
	}
	return "."
}

func (t cellTable) formatRecord(
	directory CellDirectory, record CellRecord, decimalSeparator string, rename func(string) string,
) []string {
	localize := func(number string) string { return strings.Replace(number, ".", decimalSeparator, 1) }
	values := []string{filepath.Base(directory.ResolveCellPath(record.Cell)), escapeFormula(record.Model)}
	req := record.Request.MapFileNames(rename)
	for _, setting := range t.settings {
		value := setting.FormatValue(req)
		switch setting.Kind {
		case request.KindText:
			value = escapeFormula(value)
		case request.KindFloat:
			value = localize(value)
		}
		values = append(values, value)
	}
	values = append(values, localize(strconv.FormatFloat(record.ClippedFraction, 'f', 5, 64)))
	return append(values, record.Hashes.Model, escapeFormula(string(record.Hashes.LoRAs)), record.Hashes.VAE)
}

// escapeFormula keeps a spreadsheet from evaluating text as a formula.
func escapeFormula(text string) string {
	if start := strings.TrimSpace(text); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + text
	}
	return text
}
