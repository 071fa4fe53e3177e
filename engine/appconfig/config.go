// Package appconfig loads Eddy's configuration from the environment and the preferences, and stores JSON files in the
// config directory.
package appconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"

	"github.com/adrg/xdg"
)

const (
	defaultCacheBudgetBytes = 32e9
	maxCacheBudgetGB        = 1e6 // keeps the byte count within int64
)

// A Config is the result of applying the environment and the preferences to the platform's defaults.
type Config struct {
	ConfigDirectory    string // for preferences and other state
	OutputDirectory    string // for generated images
	ExportDirectory    string // the default for exported images
	RunsDirectory      string // for the training runs that the window starts
	InitImageDirectory string // for the init images and inpaint masks of generated images
	ModelsDirectory    string // always a model search path
	CacheDirectory     string // for files that can be regenerated
	CacheBudgetBytes   int64  // for converted weights

	Preferences    Preferences
	PreferencesErr error // why Preferences has its zero value although the file exists
}

// LoadConfig reads EDDY_HOME, EDDY_CACHE_GB and the preferences file. Only an entry point calls it.
func LoadConfig() Config {
	config := NewDefaultConfig(os.Getenv("EDDY_HOME"))
	config.Preferences, config.PreferencesErr = NewPreferencesStore(config.ConfigDirectory).Load()
	preferences := config.Preferences
	config.OutputDirectory = cmp.Or(preferences.OutputDirectory, config.OutputDirectory)
	config.RunsDirectory = cmp.Or(preferences.RunsDirectory, config.RunsDirectory)
	config.ModelsDirectory = cmp.Or(preferences.ModelsDirectory, config.ModelsDirectory)
	if preferences.CacheDirectory != "" { // use a subdirectory, so that eviction never deletes a user's file
		config.CacheDirectory = filepath.Join(preferences.CacheDirectory, "eddy-cache")
	}
	budgetOverride := os.Getenv("EDDY_CACHE_GB")
	gigabytes, err := strconv.ParseFloat(cmp.Or(budgetOverride, preferences.CacheGB), 64)
	if err == nil && gigabytes >= 0 {
		config.CacheBudgetBytes = int64(min(gigabytes, maxCacheBudgetGB) * 1e9)
	}
	return config
}

// NewDefaultConfig returns the Config without preferences. Its directories are under home, or the platform's if home
// is empty.
func NewDefaultConfig(home string) Config {
	resolveDirectory := func(homeSubdirectory string, platformPath ...string) string {
		if home != "" {
			return filepath.Join(home, homeSubdirectory)
		}
		return filepath.Join(platformPath...)
	}
	return Config{
		ConfigDirectory:    resolveDirectory("", xdg.ConfigHome, "eddy"),
		OutputDirectory:    resolveDirectory("gallery", xdg.UserDirs.Pictures, "Eddy"),
		ExportDirectory:    resolveDirectory("exports", xdg.UserDirs.Download),
		RunsDirectory:      resolveDirectory("runs", xdg.DataHome, "eddy", "runs"),
		InitImageDirectory: resolveDirectory("starts", xdg.DataHome, "eddy", "starts"),
		ModelsDirectory:    resolveDirectory("models", xdg.DataHome, "eddy", "models"),
		CacheDirectory:     resolveDirectory("cache", xdg.CacheHome, "eddy"),
		CacheBudgetBytes:   defaultCacheBudgetBytes,
	}
}

// LoRADirectory returns the subdirectory of ModelsDirectory for LoRAs.
func (c Config) LoRADirectory() string { return filepath.Join(c.ModelsDirectory, "loras") }

// LibraryDirectory returns the directory for ONNX Runtime. It belongs to the installation, so no Config affects it.
func LibraryDirectory() string { return filepath.Join(xdg.DataHome, "eddy", "lib") }
