package fsutil

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxTextSize = 64 << 20

var errTextTooLarge = errors.New("it contains more than 64 MB of text")

// ReadText reads UTF-8 text, or converts to UTF-8 the encoding that a byte order mark declares.
func ReadText(reader io.Reader) ([]byte, error) {
	decoded := transform.NewReader(reader, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxTextSize+1))
	if len(text) > maxTextSize {
		return nil, errTextTooLarge
	}
	return text, err
}

// ReadText reads the file name with the function ReadText.
func (d Directory) ReadText(name string) ([]byte, error) {
	file, info, err := d.OpenRegularFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > maxTextSize {
		return nil, d.newReadError(name, errTextTooLarge)
	}
	text, err := ReadText(file)
	if err != nil {
		return nil, d.newReadError(name, err)
	}
	return text, nil
}

// A CorruptJSONError reports that ReadJSON cannot decode a file. Its message has the remedy for a downloaded file.
type CorruptJSONError struct {
	Path  string
	Cause error
}

func (e CorruptJSONError) Error() string {
	return fmt.Sprintf("%s is corrupt (%v); fix it or download it again", e.Path, e.Cause)
}

func (e CorruptJSONError) Unwrap() error { return e.Cause }

// ReadJSON decodes the file name into value. Fields that the file omits keep their values.
func (d Directory) ReadJSON(name string, value any) error {
	text, err := d.ReadText(name)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, value)
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		lineNumber := 1 + bytes.Count(text[:syntaxErr.Offset], []byte("\n"))
		err = fmt.Errorf("line %d: %w", lineNumber, err)
	}
	if err != nil {
		return CorruptJSONError{Path: d.JoinPath(name), Cause: err}
	}
	return nil
}
