package appconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func setTempHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("EDDY_HOME", home)
	t.Setenv("EDDY_CACHE_GB", "")
	return home
}

func savePreferences(t *testing.T, home string, preferences Preferences) {
	t.Helper()
	if err := NewPreferencesStore(home).Save(preferences); err != nil {
		t.Fatal(err)
	}
}

func TestPreferencesOverrideDefaultDirectories(t *testing.T) {
	home := setTempHome(t)
	preferences := Preferences{OutputDirectory: "a", RunsDirectory: "b", ModelsDirectory: "c", CacheDirectory: "d"}
	savePreferences(t, home, preferences)
	expected := Config{
		ConfigDirectory:    home,
		OutputDirectory:    "a",
		ExportDirectory:    filepath.Join(home, "exports"),
		RunsDirectory:      "b",
		InitImageDirectory: filepath.Join(home, "starts"),
		ModelsDirectory:    "c",
		CacheDirectory:     filepath.Join("d", "eddy-cache"),
		CacheBudgetBytes:   32e9,
		Preferences:        preferences,
	}
	if actual := LoadConfig(); actual != expected {
		t.Errorf("config = %+v, expected %+v", actual, expected)
	}
}

func TestCacheBudgetPrecedence(t *testing.T) {
	home := setTempHome(t)
	for _, testCase := range []struct {
		preference, variable string
		expectedBytes        int64
	}{
		{preference: "3", expectedBytes: 3e9},
		{preference: "3", variable: "0", expectedBytes: 0},
		{preference: "-1", expectedBytes: 32e9},
		{variable: "invalid", expectedBytes: 32e9},
		{variable: "1e30", expectedBytes: 1e15},
	} {
		savePreferences(t, home, Preferences{CacheGB: testCase.preference})
		t.Setenv("EDDY_CACHE_GB", testCase.variable)
		if actual := LoadConfig().CacheBudgetBytes; actual != testCase.expectedBytes {
			t.Errorf("%+v: budget = %d bytes", testCase, actual)
		}
	}
}

func TestCorruptPreferencesGiveDefaultsAndRemedy(t *testing.T) {
	home := setTempHome(t)
	path := string(NewPreferencesStore(home))
	if err := os.WriteFile(path, []byte(`{"version": 1, "content": {"gallery": "a", "runs": 1}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	config := LoadConfig()
	if config.PreferencesErr == nil {
		t.Fatal("expected an error for the corrupt file")
	}
	message := config.PreferencesErr.Error()
	if !strings.HasPrefix(message, path) || !strings.HasSuffix(message, "); fix it, or delete it to reset it") {
		t.Errorf("error = %q, expected the path and the remedy", message)
	}
	config.PreferencesErr = nil
	if expected := NewDefaultConfig(home); config != expected {
		t.Errorf("config = %+v, expected %+v", config, expected)
	}
}
