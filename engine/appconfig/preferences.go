package appconfig

import "path/filepath"

// Preferences are the settings that the commands share with the window. An empty field selects the default.
type Preferences struct {
	OutputDirectory string `json:"gallery"`
	RunsDirectory   string `json:"runs"`
	ModelsDirectory string `json:"models"`
	CacheDirectory  string `json:"cache"`
	CacheGB         string `json:"cache_gb"`
	Device          string `json:"device"`
	MemoryBudget    string `json:"memory"`
}

// NewPreferencesStore returns the file that persists the Preferences.
func NewPreferencesStore(configDirectory string) JSONStore[Preferences] {
	return JSONStore[Preferences](filepath.Join(configDirectory, "choices.json"))
}
