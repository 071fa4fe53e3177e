package pipeline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/engine/textutil"
)

// listSubjectWarnings warns if the prompt or the size of req is outside a small model's training data.
func listSubjectWarnings(info engine.ModelInfo, req request.Request) (warnings []string) {
	if len(info.SupportedSubjects) == 0 {
		return nil
	}
	if !mentionsAnySubject(req.Prompt, info.SupportedSubjects) {
		warnings = append(warnings, fmt.Sprintf("This prompt names none of the %d subjects that the model knows.",
			len(info.SupportedSubjects)))
	}
	if req.Size != info.Defaults.Size {
		warnings = append(warnings, fmt.Sprintf("This model generates good images only at %s.", info.Defaults.Size))
	}
	return warnings
}

var prepositionalPhrasePattern = regexp.MustCompile(` (with|in|on|over|under|near|at|by) .*`)

// mentionsAnySubject reports whether prompt contains a subject's name or its head noun: "apples" matches
// "red apple" and "a tiger" matches "tiger face", but "a squirrel in a hat" does not match "top hat".
func mentionsAnySubject(prompt string, subjects []string) bool {
	text := stemWords(prompt)
	headPhrase := stemWords(prepositionalPhrasePattern.ReplaceAllString(strings.ToLower(prompt), ""))
	return slices.ContainsFunc(subjects, func(subject string) bool {
		noun := strings.TrimSuffix(prepositionalPhrasePattern.ReplaceAllString(subject, ""), " face")
		noun = noun[strings.LastIndex(noun, " ")+1:]
		return strings.Contains(text, stemWords(subject)) ||
			len(noun) > 2 && strings.Contains(headPhrase, stemWords(noun))
	})
}

// stemWords reduces singular and plural to the same form, with a space on both sides of each word.
func stemWords(text string) string {
	words := textutil.SplitWords(text)
	for i, word := range words {
		words[i] = strings.TrimRight(strings.TrimRight(word, "es"), "iy")
	}
	return " " + strings.Join(words, " ") + " "
}
