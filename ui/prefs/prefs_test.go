package prefs

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"golang.org/x/sync/errgroup"

	"eddy/engine/appconfig"
	"eddy/engine/appconfig/configtest"
)

func getConfigPath(name string) string {
	return filepath.Join(appconfig.LoadConfig().ConfigDirectory, name)
}

func openStore() *Store { return Open(appconfig.LoadConfig().ConfigDirectory) }

// createConfigDirectory sets EDDY_HOME to a temporary directory that contains one file.
func createConfigDirectory(t *testing.T, name, content string) {
	t.Helper()
	configtest.SetHome(t, t.TempDir())
	if err := os.WriteFile(getConfigPath(name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func openStoreWithContent(t *testing.T, content string) *Store {
	t.Helper()
	createConfigDirectory(t, fileName, content)
	return openStore()
}

func TestVersion1FileLoadsAndRoundTrips(t *testing.T) {
	store := openStoreWithContent(t, `{"version":1,"theme":"dark","width":900,"height":600,
		"models":["a","b"],"generate":{"a":{"texts":{"prompt":"猫"},"flags":{"more":true}}}}`)
	store.WindowWidth = 1000
	store.AddRecentModel("b")
	expected := Preferences{
		Version:      1,
		Theme:        "dark",
		WindowWidth:  1000,
		WindowHeight: 600,
		RecentModels: []string{"b", "a"},
		GenerateForms: map[string]FormState{
			"a": {Values: map[string]string{"prompt": "猫"}, Flags: map[string]bool{"more": true}},
		},
		CompareForms: map[string]FormState{},
		ModelInfo:    map[string]CachedModelInfo{},
	}
	if err := store.Flush(); err != nil {
		t.Fatal(err)
	}
	if actual := openStore().Preferences; !reflect.DeepEqual(actual, expected) {
		t.Errorf("preferences = %v, expected %v", actual, expected)
	}
}

func TestCorruptOrNewerFileIsBackedUp(t *testing.T) {
	for _, content := range []string{`{"theme":"dark","wid`, `{"version":2,"theme":"dark"}`} {
		store := openStoreWithContent(t, content)
		backup, _ := os.ReadFile(getConfigPath("preferences-unread.json"))
		if store.Theme != "" || string(backup) != content {
			t.Errorf("theme = %q and backup = %q, expected no theme and %q", store.Theme, backup, content)
		}
	}
}

func TestFlushMergesChangesOfTwoStores(t *testing.T) {
	first := openStoreWithContent(t,
		`{"version":1,"theme":"dark","generate":{"m":{"texts":{"prompt":"a fox","steps":"4"}}}}`)
	second := openStore()
	first.Theme = "light"
	first.GenerateForms["m"].Values["steps"] = "9"
	second.GenerateForms["m"].Values["prompt"] = "an owl"
	second.GenerateForms["other"] = FormState{Values: map[string]string{"steps": "2"}}
	for _, store := range []*Store{first, second, first} {
		store.ScheduleSave()
		if err := store.Flush(); err != nil {
			t.Fatal(err)
		}
	}
	const expectedForms = "map[m:{map[prompt:an owl steps:9] map[]} other:{map[steps:2] map[]}]"
	if actual := openStore().Preferences; actual.Theme != "light" || fmt.Sprint(actual.GenerateForms) != expectedForms {
		t.Errorf("preferences = %v, expected the light theme and the forms %s", actual, expectedForms)
	}
}

func TestPromptHistoryKeepsConcurrentUpdatesAndBacksUpUnreadableFile(t *testing.T) {
	for _, content := range []string{`{"version":1,"content":["a f`, `{"version":2,"content":[]}`} {
		createConfigDirectory(t, "history.json", content)
		var writers errgroup.Group
		for i := range 30 {
			writers.Go(func() error { return openStore().AddPromptToHistory(fmt.Sprint("prompt ", i%20)) })
		}
		if err := writers.Wait(); err != nil {
			t.Error(err)
		}
		if prompts, _ := openStore().PromptHistory.Load(); len(prompts) != 20 {
			t.Errorf("history = %q, expected 20 prompts", prompts)
		}
		if backup, _ := os.ReadFile(getConfigPath("history-unread.json")); string(backup) != content {
			t.Errorf("backup = %q, expected %q", backup, content)
		}
	}
}
