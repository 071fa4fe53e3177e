package tokenizer

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"eddy/engine/fsutil"
)

const (
	qwenPadToken  = "<|endoftext|>"
	qwenWordRegex = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|` +
		` ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`

	// Qwen3's chat template for a single user message, with thinking disabled.
	qwenTemplatePrefix = "<|im_start|>user\n"
	qwenTemplateSuffix = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
)

var (
	qwenDefaultTokens  = roleTexts{padRole: qwenPadToken}
	qwenSupportedSteps = []string{"NFC", "Split " + qwenWordRegex, "ByteLevel"}

	// qwenWordPattern is qwenWordRegex in Go's syntax, which has no lookahead. It captures the whitespace that precedes
	// the lookahead instead.
	qwenWordPattern = regexp.MustCompile(`^(?:` + strings.NewReplacer(
		`\s+(?!\S)|\s+`, "(["+whitespaceClass+"]+)",
		`[^\s`, "[^"+whitespaceClass,
		`\s`, "["+whitespaceClass+"]",
	).Replace(qwenWordRegex) + ")")
)

// LoadQwen loads a directory that contains tokenizer.json, or else vocab.json and merges.txt. The tokenizer wraps each
// text in Qwen3's chat template, and truncates the template's suffix before the text.
func LoadQwen(fsys fs.FS) (*Tokenizer, error) {
	special, model, err := loadBPEModel(fsutil.Directory{FS: fsys}, qwenSupportedSteps, qwenDefaultTokens, "")
	if err != nil {
		return nil, err
	}
	return newQwenTokenizer(special, model)
}

func newQwenTokenizer(special specialTokens, model *bpeModel) (*Tokenizer, error) {
	encodeWord := func(ids []int, word string) []int {
		// Qwen has no unknown token, so bytes outside the vocabulary are dropped.
		knownBytes := slices.DeleteFunc([]byte(word), func(char byte) bool { return model.byteIDs[char] == noTokenID })
		if len(knownBytes) == 0 {
			return ids
		}
		return model.encodeWord(ids, string(knownBytes))
	}
	tokenizer, err := newTokenizer(special, norm.NFC.String, newQwenPreTokenizer(encodeWord))
	if err != nil {
		return nil, err
	}
	tokenizer.templatePrefix = qwenTemplatePrefix
	tokenizer.templateSuffixIDs = tokenizer.encodeText(nil, qwenTemplateSuffix)
	return tokenizer, nil
}

// newQwenPreTokenizer emulates the lookahead of qwenWordRegex: the last of several spaces belongs to the next word.
func newQwenPreTokenizer(encodeWord encodeFunc) encodeFunc {
	return func(ids []int, text string) []int {
		for text != "" {
			match := qwenWordPattern.FindStringSubmatch(text)
			end := len(match[0])
			whitespace := match[1]
			_, lastRuneSize := utf8.DecodeLastRuneInString(whitespace)
			if lastRuneSize < len(whitespace) && end < len(text) {
				end -= lastRuneSize
			}
			ids = encodeWord(ids, text[:end])
			text = text[end:]
		}
		return ids
	}
}

// WithSystemPrompt returns a copy of a Qwen tokenizer whose chat template starts with a system message, and has no
// thinking block. Its suffix is treated as EOS, so truncation keeps it.
func (t *Tokenizer) WithSystemPrompt(systemPrompt string) *Tokenizer {
	derived := *t
	derived.templatePrefix = "<|im_start|>system\n" + systemPrompt + "<|im_end|>\n" + qwenTemplatePrefix
	derived.templateSuffixIDs = nil
	derived.eosIDs = t.encodeText(nil, "<|im_end|>\n<|im_start|>assistant\n")
	return &derived
}
