package sweep

import (
	"encoding/csv"
	"errors"
	"regexp"
	"strings"

	"eddy/engine/request"
	"eddy/engine/textutil"
)

// parseValueList splits list into values, with the syntax for the setting's kind.
func parseValueList(setting request.Setting, list string) ([]string, error) {
	if setting.Key == "lora" {
		return parseLoRAList(list)
	}
	switch setting.Kind {
	case request.KindFloat, request.KindInteger:
		return parseNumberList(list, setting.Kind == request.KindInteger)
	case request.KindText, request.KindImageList:
		return parseTextList(list)
	}
	return parseOptionList(setting, list), nil
}

// parseOptionList splits a list of enum names or labels, sizes or intervals. "all" selects every option of an enum.
func parseOptionList(setting request.Setting, list string) (values []string) {
	if setting.Kind == request.KindEnum && strings.EqualFold(strings.TrimSpace(list), "all") {
		list = request.JoinOptionNames(setting.EnumOptions)
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(",;|\n、", r) }
	for item := range strings.FieldsFuncSeq(textutil.NormalizeInput(list), isSeparator) {
		// Spaces separate values only if item is not itself a value, such as "Euler a".
		if _, err := request.DefaultRequest.WithSetting(setting.Key, item); err == nil {
			values = append(values, item)
		} else {
			values = append(values, strings.Fields(item)...)
		}
	}
	return values
}

// parseTextList splits list at line breaks or "|" if it has any, since prompts contain commas. Otherwise it parses
// list as one CSV record.
func parseTextList(list string) (values []string, err error) {
	switch {
	case strings.ContainsAny(list, "\r\n"):
		return splitNonBlankLines(list), nil
	case strings.Contains(list, "|"):
		values = strings.Split(strings.TrimSuffix(strings.TrimSpace(list), "|"), "|")
	case strings.TrimSpace(list) != "":
		reader := csv.NewReader(strings.NewReader(list))
		reader.TrimLeadingSpace = true
		values, err = reader.Read()
		if err != nil {
			return nil, errors.New(
				"a quotation mark in the list is misplaced; separate the values with | instead of commas")
		}
	}
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	return values, nil
}

var loraStrengthsPattern = regexp.MustCompile(`^([^,|\r\n]+):\s*([-+\d.][-+\d.,;\s()\[\]]*)$`)

// parseLoRAList parses a text list, or one name with a list of strengths, such as "ink:0-1 [5]".
func parseLoRAList(list string) ([]string, error) {
	match := loraStrengthsPattern.FindStringSubmatch(strings.TrimSpace(list))
	if match == nil {
		return parseTextList(list)
	}
	name := match[1]
	values, err := parseNumberList(match[2], false)
	for i, strength := range values {
		values[i] = name + ":" + strength
	}
	return values, err
}

// splitNonBlankLines returns the trimmed lines of text that are not blank.
func splitNonBlankLines(text string) (lines []string) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
