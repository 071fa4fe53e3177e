// Package tokenizer converts prompts to the token IDs that transformers 5 produces for CLIP, T5 and Qwen.
//
// Like transformers, it reads the vocabulary from the files, and uses a fixed pipeline for each family. The stages are:
// verbatim added tokens, normalization, normalized added tokens, pre-tokenization, and the subword model.
//
// IDs can differ for characters outside either implementation's Unicode version, and for more than 30 consecutive
// combining marks.
package tokenizer

import (
	"slices"
	"sort"
	"strings"

	"github.com/rivo/uniseg"
)

// A Tokenizer is immutable once loaded, so it is safe for concurrent use.
type Tokenizer struct {
	encodeText        encodeFunc
	bosIDs, eosIDs    []int // none if the family lacks that token
	padID             int
	vocabSize         int
	templatePrefix    string // of the chat template, if any
	templateSuffixIDs []int
}

// encodeFunc appends the token IDs of text to ids.
type encodeFunc func(ids []int, text string) []int

// Encode returns the IDs of text with special tokens, truncated or padded to length. BOS and EOS are kept even if they
// exceed length. truncatedText is the suffix of text that did not fit, from the first word that lost a token.
func (t *Tokenizer) Encode(text string, length int) (ids []int, truncatedText string) {
	body, truncatedText := t.EncodeBody(text, length)
	return t.AddSpecialTokens(body, length), truncatedText
}

// EncodeBody is Encode without BOS, EOS and padding.
func (t *Tokenizer) EncodeBody(text string, length int) (ids []int, truncatedText string) {
	body := t.TokenizeText(text)
	capacity := max(length-len(t.bosIDs)-len(t.eosIDs), 0)
	if len(body) > capacity {
		truncatedText = strings.TrimSpace(text[t.FindTruncationOffset(text, capacity):])
	}
	body = append(body, t.templateSuffixIDs...)
	return body[:min(len(body), capacity)], truncatedText
}

// WithTemplateSuffix returns a copy of t whose chat template ends in suffix.
func (t *Tokenizer) WithTemplateSuffix(suffix string) *Tokenizer {
	derived := *t
	derived.templateSuffixIDs = t.encodeText(nil, suffix)
	return &derived
}

// CountTokens returns the number of tokens in text alone, and the maximum number that Encode keeps at length.
func (t *Tokenizer) CountTokens(text string, length int) (count, capacity int) {
	prefixLength := len(t.TokenizeText(""))
	return len(t.TokenizeText(text)) - prefixLength, length - len(t.bosIDs) - len(t.eosIDs) - prefixLength
}

// TokenizeText returns the IDs of any chat template prefix and of text, without truncation, BOS, EOS or padding.
func (t *Tokenizer) TokenizeText(text string) []int { return t.encodeText(nil, t.templatePrefix+text) }

// AddSpecialTokens encloses body in the family's BOS and EOS tokens, and pads the result to length.
func (t *Tokenizer) AddSpecialTokens(body []int, length int) []int {
	ids := slices.Concat(t.bosIDs, body, t.eosIDs)
	return append(ids, slices.Repeat([]int{t.padID}, max(length-len(ids), 0))...)
}

// EOSTokenID returns the ID of the EOS token. It panics for Qwen, which has none.
func (t *Tokenizer) EOSTokenID() int { return t.eosIDs[0] }

// PadTokenID returns the ID of the pad token.
func (t *Tokenizer) PadTokenID() int { return t.padID }

// VocabSize returns the highest ID plus one.
func (t *Tokenizer) VocabSize() int { return t.vocabSize }

// FindTruncationOffset returns the byte offset of the first word that does not fit in capacity tokens. text must have
// more tokens than that. It uses binary search, which avoids tracking offsets through normalization.
func (t *Tokenizer) FindTruncationOffset(text string, capacity int) int {
	boundaries := findWordBoundaries(text)
	exceedsCapacity := func(wordIndex int) bool {
		return len(t.TokenizeText(text[:boundaries[wordIndex+1]])) > capacity
	}
	lastWordIndex := len(boundaries) - 2
	upperBound := 1
	for upperBound < lastWordIndex && !exceedsCapacity(upperBound) { // in a long text, the result is near the start
		upperBound *= 2
	}
	return boundaries[sort.Search(min(upperBound, lastWordIndex), exceedsCapacity)]
}

// findWordBoundaries returns byte offsets from 0 to len(text). Unicode's segmentation rules also find words in Chinese,
// and in "tags,without,spaces".
func findWordBoundaries(text string) []int {
	boundaries := []int{0}
	rest := text
	for state := -1; rest != ""; {
		_, rest, state = uniseg.FirstWordInString(rest, state)
		boundaries = append(boundaries, len(text)-len(rest))
	}
	return boundaries
}

// newTokenizer combines a family's normalize and encodeWords stages with the matching of added tokens.
func newTokenizer(special specialTokens, normalize func(string) string, encodeWords encodeFunc) (*Tokenizer, error) {
	verbatimTokens := map[string]addedToken{}
	normalizedTokens := map[string]addedToken{}
	for text, token := range special.addedTokens {
		if token.Normalized {
			normalizedTokens[normalize(text)] = token
		} else {
			verbatimTokens[text] = token
		}
	}
	encodeNormalized, err := newAddedTokenEncoder(normalizedTokens, encodeWords)
	if err != nil {
		return nil, err
	}
	encodeText, err := newAddedTokenEncoder(verbatimTokens, func(ids []int, text string) []int {
		return encodeNormalized(ids, normalize(strings.ToValidUTF8(text, "\uFFFD")))
	})
	if err != nil {
		return nil, err
	}
	return &Tokenizer{
		encodeText: encodeText,
		bosIDs:     special.lookupOptionalID(bosRole),
		eosIDs:     special.lookupOptionalID(eosRole),
		padID:      special.lookupID(padRole),
		vocabSize:  special.vocabSize,
	}, nil
}
