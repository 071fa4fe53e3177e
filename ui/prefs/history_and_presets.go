package prefs

import (
	"strings"

	"eddy/engine/appconfig"
)

// PresetValues maps a preset's name to its setting values by key.
type PresetValues = map[string]map[string]string

const maxPromptHistoryLength = 1000

// AddPromptToHistory moves or adds prompt to the front of the history, unless it is blank.
func (s *Store) AddPromptToHistory(prompt string) error {
	if strings.TrimSpace(prompt) == "" {
		return nil
	}
	return s.PromptHistory.Update(func(prompts *[]string) {
		*prompts = appconfig.PrependRecent(*prompts, prompt, maxPromptHistoryLength)
	})
}
