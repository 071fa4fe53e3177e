package metadata

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"eddy/engine/request"
)

// A1111's infotext is the prompt, a line that starts with "Negative prompt:", and a line of "Key: value" pairs.

var (
	// The start patterns are in order of reliability. The last ones cover text whose line breaks were removed.
	pairsStartPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?im)^[ \t]*Steps ?:`),
		regexp.MustCompile(`(?im)^[ \t]*(?:Sampler|CFG scale|Seed|Size|Model|Model hash) ?:`),
		regexp.MustCompile(`\bSteps: *\d`),
	}
	negativeStartPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?im)^[ \t]*Negative prompt ?:`),
		regexp.MustCompile(`\bNegative prompt:`),
	}

	pairPattern = regexp.MustCompile(
		`(\w[\w \-/+.]*?) *: *("(?:\\.|[^\\"])*"|\[[^\]]*\]|\{[^}]*\}|\d+,\d+|[^,]*) *(?:,|$)`)
	lineBreakBeforeKeyPattern = regexp.MustCompile(`,?\s*\n\s*([A-Z][\w ]*:)`)
	forgeVersionPattern       = regexp.MustCompile(`^(f\d|neo|classic)`)
	newlineNormalizer         = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

const (
	maxPairCount     = 300
	maxPairsLineSize = 64 << 10 // bytes

	// The values of matchIndex in splitAtMatch.
	firstMatch = 0
	lastMatch  = -1
)

type infotextPair struct{ key, value string }

func parseInfotext(text string) (ImportedParameters, error) {
	text = newlineNormalizer.Replace(repairSDCppEncoding(text))
	prompts, pairsLine := splitAtMatch(text, pairsStartPatterns, lastMatch)
	if len(pairsLine) > maxPairsLineSize {
		return ImportedParameters{}, errors.New("has a line of settings of more than 64 KB, which no program writes")
	}
	pairs, valueByKey := parsePairs(pairsLine)
	hasSamplingKey := valueByKey["seed"] != "" || valueByKey["sampler"] != "" || valueByKey["cfg scale"] != ""
	if len(pairs) < 3 || valueByKey["steps"] == "" || !hasSamplingKey { // a prompt may also contain colons
		return ImportedParameters{}, ErrNoParameters
	}
	imported := newInfotextDefaults(valueByKey["version"])
	imported.importPrompts(prompts)
	imported.importPairs(pairs, valueByKey)
	return imported, nil
}

func (p *ImportedParameters) importPrompts(text string) {
	prompt, negativeLine := splitAtMatch(text, negativeStartPatterns, firstMatch)
	_, negativePrompt, _ := strings.Cut(negativeLine, ":")
	p.setValue("prompt", strings.TrimPrefix(prompt, "parameters\n")) // the heading in A1111's PNG Info
	p.setValue("negative", negativePrompt)
	p.extractLoRATags()
	for _, key := range []string{"prompt", "negative"} {
		p.SettingValues[key] = strings.TrimSpace(p.SettingValues[key])
	}
}

// repairSDCppEncoding undoes Latin-1 decoding, since stable-diffusion.cpp writes UTF-8 to a tEXt chunk.
func repairSDCppEncoding(text string) string {
	raw, err := charmap.ISO8859_1.NewEncoder().String(text)
	if err == nil && utf8.ValidString(raw) && strings.Contains(text, "Version: "+ProgramSDCpp) {
		return raw
	}
	return text
}

// splitAtMatch splits text before the firstMatch or lastMatch of the first of patterns that matches.
func splitAtMatch(text string, patterns []*regexp.Regexp, matchIndex int) (before, remainder string) {
	for _, pattern := range patterns {
		if matches := pattern.FindAllStringIndex(text, request.MaxPromptLength); matches != nil {
			offset := matches[(len(matches)+matchIndex)%len(matches)][0]
			return text[:offset], text[offset:]
		}
	}
	return text, ""
}

// parsePairs returns the pairs in order, and their values by lowercase key.
func parsePairs(line string) (pairs []infotextPair, valueByKey map[string]string) {
	valueByKey = map[string]string{}
	line, _, _ = strings.Cut(line, "\nTemplate:") // appended by an A1111 extension
	line = lineBreakBeforeKeyPattern.ReplaceAllString(line, ", $1")
	line = strings.Join(strings.Fields(line), " ")
	for _, match := range pairPattern.FindAllStringSubmatch(line, maxPairCount) {
		pair := infotextPair{key: match[1], value: strings.TrimSpace(match[2])}
		if strings.HasPrefix(pair.value, `"`) {
			_ = json.Unmarshal([]byte(pair.value), &pair.value) // invalid JSON remains verbatim
		}
		pairs = append(pairs, pair)
		valueByKey[strings.ToLower(pair.key)] = pair.value
	}
	return pairs, valueByKey
}

// newInfotextDefaults returns the values that absent keys have in the program that version identifies.
func newInfotextDefaults(version string) ImportedParameters {
	defaults := newImportedParameters(ProgramA1111)
	switch {
	case strings.HasPrefix(version, ProgramEddy):
		return ImportedParameters{Program: ProgramEddy, SettingValues: request.DefaultRequest.FormatSettings()}
	case strings.HasPrefix(version, ProgramSDCpp):
		defaults.Program = ProgramSDCpp
	case forgeVersionPattern.MatchString(version):
		defaults.Program = ProgramForge
	}
	defaults.SettingValues["noise"] = request.PhiloxNoise
	return defaults
}
