package dataset

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// normalizeText replaces each run of white space and control characters with one space, trims, and converts to NFC.
func normalizeText(text string) string {
	words := strings.FieldsFunc(text, func(character rune) bool {
		return unicode.IsSpace(character) || unicode.IsControl(character) || character == '\ufeff'
	})
	return norm.NFC.String(strings.Join(words, " "))
}

// foldName returns the same string for names that Windows or macOS treats as equal.
func foldName(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// A nameIndex looks up names as Windows and macOS do, so that a dataset has the same captions on every system.
// An exact match takes precedence.
type nameIndex struct{ exact, indexByFoldedName map[string]int }

func newNameIndex(names []string) nameIndex {
	index := nameIndex{exact: map[string]int{}, indexByFoldedName: map[string]int{}}
	for i, name := range names {
		index.exact[name] = i
		index.indexByFoldedName[foldName(name)] = i
	}
	return index
}

func (n nameIndex) findIndex(name string) (int, bool) {
	if index, ok := n.exact[name]; ok {
		return index, true
	}
	index, ok := n.indexByFoldedName[foldName(name)]
	return index, ok
}
