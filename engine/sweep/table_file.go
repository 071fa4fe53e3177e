package sweep

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/engine/textfile"
	"eddy/engine/textutil"
)

// A tableFile is a CSV file with the dialect that it was saved in, so that the same spreadsheet opens it again.
type tableFile struct {
	preamble string // the text above the header, such as a title or "sep=;"
	header   []string
	rows     [][]string

	delimiter rune
	usesCRLF  bool
	encoding  encoding.Encoding
}

// readTableFile returns a table without columns if the file at path is missing or blank.
func readTableFile(path string) (*tableFile, error) {
	file, _, err := fsutil.OpenRegularFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return parseTableFile(nil)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := io.ReadAll(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, fsutil.UnwrapPathError(err))
	}
	table, err := parseTableFile(raw)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w, or move it away to start a new table", path, err)
	}
	return table, nil
}

func parseTableFile(raw []byte) (*tableFile, error) {
	if err := textfile.CheckSingleEncoding(raw); err != nil {
		return nil, err
	}
	text, storedEncoding, err := textfile.Decode(raw)
	if err != nil {
		return nil, err
	}
	table := &tableFile{delimiter: ',', encoding: storedEncoding}
	if strings.TrimSpace(text) == "" {
		return table, nil
	}
	text = textfile.NormalizeLineEndings(text)
	reader, header := textfile.FindCSVHeader(text, func(row []string) bool { return findColumn(row, fileColumn) >= 0 })
	if reader == nil {
		return nil, fmt.Errorf("it has no header row with the column %q; restore the header", fileColumn)
	}
	headerLine, _ := reader.FieldPos(0)
	table.preamble = strings.Join(strings.SplitAfterN(text, "\n", headerLine)[:headerLine-1], "")
	table.header = header
	table.delimiter = reader.Comma
	table.usesCRLF = strings.HasSuffix(text[:reader.InputOffset()], "\r\n")
	table.rows, err = reader.ReadAll()
	if parseError, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, fmt.Errorf("the row at line %d has an unpaired quote; correct it", parseError.StartLine)
	}
	if err != nil {
		return nil, err
	}
	return table, validateUniqueColumns(header)
}

// validateUniqueColumns rejects a header in which a generated column cannot be distinguished from a user's column.
func validateUniqueColumns(header []string) error {
	for _, name := range listGeneratedColumns(request.Settings) {
		if index := slices.Index(header, name); index >= 0 && slices.Contains(header[index+1:], name) {
			return fmt.Errorf("it has two columns named %q; rename one", name)
		}
	}
	return nil
}

// findColumn returns the index of name in header, or -1. An exact match precedes one that differs in case,
// spacing or punctuation.
func findColumn(header []string, name string) int {
	if index := slices.Index(header, name); index >= 0 {
		return index
	}
	return slices.IndexFunc(header, func(field string) bool {
		return slices.Equal(textutil.SplitWords(field), textutil.SplitWords(name))
	})
}

// addMissingColumns appends the names that the header lacks, after any unnamed columns, and pads all rows to its width.
func (t *tableFile) addMissingColumns(names []string) {
	for _, row := range t.rows {
		t.header = padRow(t.header, len(row))
	}
	for _, name := range names {
		if findColumn(t.header, name) < 0 {
			t.header = append(t.header, name)
		}
	}
	for index, row := range t.rows {
		t.rows[index] = padRow(row, len(t.header))
	}
}

func padRow(row []string, width int) []string {
	return append(row, make([]string, max(0, width-len(row)))...)
}

// encode writes the table in its dialect, or as UTF-8 with a BOM if its encoding lacks a character.
func (t *tableFile) encode(output io.Writer) error {
	var text strings.Builder
	text.WriteString(t.preamble)
	writer := csv.NewWriter(&text)
	writer.Comma = t.delimiter
	writer.UseCRLF = t.usesCRLF
	if err := writer.WriteAll(slices.Concat([][]string{t.header}, t.rows)); err != nil {
		return err
	}
	encoded, err := t.encoding.NewEncoder().String(text.String())
	if err != nil {
		encoded, err = unicode.UTF8BOM.NewEncoder().String(text.String())
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(output, encoded)
	return err
}
