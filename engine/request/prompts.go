package request

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"eddy/engine/fsutil"
)

// maxPromptCount is the maximum number of prompts in a file.
const maxPromptCount = 10_000

// A PromptLine is a prompt in a file.
type PromptLine struct {
	Prompt   string
	fileName string
	number   int
}

// WrapError returns err as a ValidationError, prefixed with the file name and line number.
func (l PromptLine) WrapError(err error) error {
	return NewValidationError(fmt.Errorf("%s, line %d: %w", l.fileName, l.number, err))
}

var lineBreakPattern = regexp.MustCompile(`\r*\n|[\r\x{85}\x{2028}\x{2029}]`)

// invisibleCharacterReplacer removes characters that web pages and concatenated files leave in text.
var invisibleCharacterReplacer = strings.NewReplacer("\u00a0", " ", "\ufeff", "", "\x1a", "")

// ReadPrompts returns each non-blank line of the file at path as a prompt.
func ReadPrompts(path string) ([]PromptLine, error) {
	name := filepath.Base(path)
	raw, err := fsutil.NewOSDirectory(filepath.Dir(path)).ReadText(name)
	if err != nil {
		return nil, NewValidationError(err)
	}
	return SplitPrompts(name, string(raw), maxPromptCount)
}

// SplitPrompts is ReadPrompts for raw, the content of the file name. It rejects more than maxCount prompts.
func SplitPrompts(name, raw string, maxCount int) (lines []PromptLine, err error) {
	if strings.HasPrefix(raw, `{\rtf`) {
		return nil, NewValidationError(fmt.Errorf("%s is rich text; save it as plain text, in UTF-8", name))
	}
	for i, text := range lineBreakPattern.Split(raw, -1) {
		prompt := strings.TrimSpace(norm.NFC.String(invisibleCharacterReplacer.Replace(text)))
		line := PromptLine{Prompt: prompt, fileName: name, number: i + 1}
		if strings.ContainsRune(text, 0) || strings.ToValidUTF8(text, "") != text {
			const format = "%s, line %d, is not UTF-8 text; save the file as plain text, in UTF-8"
			return nil, NewValidationError(fmt.Errorf(format, name, i+1))
		}
		if line.Prompt != "" {
			lines = append(lines, line)
		}
		if len(lines) > maxCount {
			return nil, NewValidationError(fmt.Errorf("%s holds more than %d prompts; split it", name, maxCount))
		}
	}
	if lines == nil {
		return nil, NewValidationError(fmt.Errorf("%s holds no prompt; write one on each line", name))
	}
	return lines, nil
}
