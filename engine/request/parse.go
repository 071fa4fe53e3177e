package request

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"eddy/engine/sampling"
	"eddy/engine/textutil"
)

// ParseImageCount parses the number of images to generate.
func ParseImageCount(text string) (int, error) {
	count, err := NewIntegerParser(1, maxImageCount)(text)
	if err != nil {
		return 0, NewValidationError(fmt.Errorf("the count %w", err))
	}
	return count, nil
}

// ParseText checks that text is UTF-8 without NUL, of at most MaxPromptLength characters.
func ParseText(text string) (string, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("is not UTF-8 text; retype it, or set the terminal to UTF-8")
	}
	if n := utf8.RuneCountInString(text); n > MaxPromptLength {
		return "", fmt.Errorf("has %d characters; shorten it to %d or fewer", n, MaxPromptLength)
	}
	return text, nil
}

// parseName reads a path or an installed name.
func parseName(text string) (string, error) { return ParseText(trimQuotes(text)) }

// trimQuotes removes the quotation marks that Windows adds to a copied path.
func trimQuotes(text string) string { return strings.Trim(strings.TrimSpace(text), `"`) }

// decimalCommaPattern does not match three digits after the comma, which could be a thousands separator.
var decimalCommaPattern = regexp.MustCompile(`^(-?\d+),(\d\d?)$`)

// NewFloatParser returns a parser of numbers in [minimum, maximum]. Callers prefix its errors with a noun.
func NewFloatParser(minimum, maximum float64) func(string) (float64, error) {
	return func(text string) (float64, error) {
		normalized := decimalCommaPattern.ReplaceAllString(textutil.NormalizeInput(text), "$1.$2")
		value, err := strconv.ParseFloat(normalized, 64)
		if err != nil || !(minimum <= value && value <= maximum) {
			return 0, fmt.Errorf("must be a number from %v to %v, not %.40q", minimum, maximum, text)
		}
		return value, nil
	}
}

// NewIntegerParser is NewFloatParser for integers.
func NewIntegerParser[T int | uint64](minimum, maximum T) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := strconv.ParseUint(strings.TrimSuffix(textutil.NormalizeInput(text), ".0"), 10, 64)
		if err != nil || n < uint64(minimum) || n > uint64(maximum) {
			return 0, fmt.Errorf("must be an integer from %d to %d, not %.40q", minimum, maximum, text)
		}
		return T(n), nil
	}
}

// NewEnumParser returns a parser that resolves a name or label to the Name of one of entries.
func NewEnumParser[T enumEntry](entries []T) func(string) (string, error) {
	return func(text string) (string, error) {
		found, ok := LookupOption(entries, text)
		if !ok {
			return "", fmt.Errorf("must be one of %s, not %.40q", JoinOptionNames(listOptions(entries)), text)
		}
		return found.option().Name, nil
	}
}

func parseBoolean(text string) (bool, error) {
	word := strings.ToLower(textutil.NormalizeInput(text))
	synonyms := map[string]string{"on": "1", "yes": "1", "off": "0", "no": "0"}
	enabled, err := strconv.ParseBool(cmp.Or(synonyms[word], word))
	if err != nil {
		return false, fmt.Errorf("must be on or off, not %.40q", text)
	}
	return enabled, nil
}

func parseInterval(text string) (sampling.Interval, error) {
	startText, endText, _ := strings.Cut(textutil.NormalizeInput(text), "-")
	start, startErr := NewFloatParser(0, 1)(startText)
	end, endErr := NewFloatParser(start, 1)(endText)
	if startErr != nil || endErr != nil {
		return sampling.Interval{}, fmt.Errorf("must be two rising times from 0 to 1, such as 0.1-0.8, not %.40q", text)
	}
	return sampling.Interval{Start: start, End: end}, nil
}

var sizeSeparatorPattern = regexp.MustCompile(`\s*[xX×*]\s*`)

// parseSize parses WIDTHxHEIGHT, or one number for a square.
func parseSize(text string) (Size, error) {
	sides := sizeSeparatorPattern.Split(textutil.NormalizeInput(text), 2)
	width, widthErr := NewIntegerParser(MinSideLength, MaxSideLength)(sides[0])
	height, heightErr := NewIntegerParser(MinSideLength, MaxSideLength)(sides[len(sides)-1])
	if widthErr != nil || heightErr != nil {
		return Size{}, fmt.Errorf("must be WIDTHxHEIGHT, each from %d to %d, not %.40q", MinSideLength, MaxSideLength,
			text)
	}
	return Size{Width: width, Height: height}, nil
}
