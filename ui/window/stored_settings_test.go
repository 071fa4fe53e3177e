package window

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/engine/fsutil"
	"eddy/engine/metadata"
	"eddy/models/discovery/discoverytest"
	"eddy/models/filematch"
	"eddy/ui/prefs"
)

// The files in testdata/settings-v1 were written by commit d3965c3. Only the home directory in their paths is changed.
var version1Settings = os.DirFS("testdata/settings-v1")

// installVersion1Settings copies them to the settings directory, and returns the directory that replaces /home/zoe.
func installVersion1Settings(t *testing.T) (homeDirectory string) {
	devicetest.IsolateEnvironment(t)
	discoverytest.SetTempHome(t)
	homeDirectory = filepath.ToSlash(t.TempDir())
	devicetest.Must(0, os.CopyFS(appconfig.LoadConfig().ConfigDirectory, version1Settings))
	for _, name := range devicetest.Must(fs.Glob(version1Settings, "*.json")) {
		content := devicetest.Must(fs.ReadFile(version1Settings, name))
		content = bytes.ReplaceAll(content, []byte("/home/zoe"), []byte(homeDirectory))
		devicetest.Must(0, os.WriteFile(filepath.Join(appconfig.LoadConfig().ConfigDirectory, name), content, 0o600))
	}
	return homeDirectory
}

func readSettingsJSON(name string) (content map[string]any) {
	devicetest.Must(0, fsutil.NewOSDirectory(appconfig.LoadConfig().ConfigDirectory).ReadJSON(name, &content))
	return content
}

// assertContainsJSON fails unless the JSON encoding of loaded has every value of stored, at the same key path.
func assertContainsJSON(t *testing.T, keyPath string, loaded, stored any) {
	t.Helper()
	var decoded any
	devicetest.Must(0, json.Unmarshal(devicetest.Must(json.Marshal(loaded)), &decoded))
	storedObject, isObject := stored.(map[string]any)
	if !isObject && !reflect.DeepEqual(decoded, stored) {
		t.Errorf("%s = %v, expected %v", keyPath, decoded, stored)
	}
	decodedObject, _ := decoded.(map[string]any)
	for key, value := range storedObject {
		assertContainsJSON(t, keyPath+"/"+key, decodedObject[key], value)
	}
}

func TestVersion1SettingsFilesLoadCompletely(t *testing.T) {
	homeDirectory := installVersion1Settings(t)
	config := appconfig.LoadConfig()
	store := prefs.Open(config.ConfigDirectory)
	for name, loaded := range map[string]any{
		"choices.json": devicetest.Must(config.Preferences, config.PreferencesErr),
		"presets.json": devicetest.Must(store.Presets.Load()),
		"history.json": devicetest.Must(store.PromptHistory.Load()),
	} {
		assertContainsJSON(t, name, loaded, readSettingsJSON(name)["content"])
	}
	searchPaths := devicetest.Must(newTestLoader().Locator().ListSearchPaths())
	if !slices.Equal(searchPaths, []string{homeDirectory + "/ComfyUI"}) {
		t.Errorf("folders.json: search paths = %q", searchPaths)
	}

	loraPath := discoverytest.WriteSafetensors(t, homeDirectory, "ink.safetensors", discoverytest.LoRAShapes)
	modelPath := filepath.Join(homeDirectory, "tiny-sd1")
	devicetest.Must(0, os.CopyFS(modelPath, os.DirFS(devicetest.ResolveRepoPath("models/testdata/tiny-sd1"))))
	parameters := metadata.ImportedParameters{Model: "tiny-sd1", SettingValues: map[string]string{"lora": "ink:1"}}
	matcher := filematch.NewQuickMatcher(newTestLoader())
	modelReference, matched := matcher.MatchModel(matcher.MatchOverrides(parameters))
	if filepath.Clean(modelReference) != modelPath || filepath.Clean(matched.SettingValues["lora"]) != loraPath+":1" {
		t.Errorf("used.json: model = %q, LoRA = %q", modelReference, matched.SettingValues["lora"])
	}
}

func TestVersion1QueueLoadsCompletely(t *testing.T) {
	installVersion1Settings(t)
	name := devicetest.Must(fs.Glob(version1Settings, "queues/*.json"))[0]
	stored := readSettingsJSON(name)["content"].([]any)
	store := prefs.JobStore{ConfigDirectory: appconfig.LoadConfig().ConfigDirectory}
	defer store.Close()
	jobs := store.ClaimOrphanedJobs()
	if len(jobs) != 2 {
		t.Fatalf("%d jobs, expected 2", len(jobs))
	}
	for i, job := range jobs {
		assertContainsJSON(t, name, job, stored[i])
	}
}

func TestVersion1PreferencesSurviveALaunch(t *testing.T) {
	installVersion1Settings(t)
	stored := readSettingsJSON("preferences.json")
	model := &enginetest.Model{OptionalSettings: []string{"lora", "vae", "weights"}}
	w, _, finishLoading := launchWithBlockedModel(t, model)
	if w.generateTab.Prompt() != "a fox on blue" {
		t.Errorf("before the model has loaded, prompt = %q", w.generateTab.Prompt())
	}
	finishLoading()
	devicetest.Must(0, w.prefs.Flush())
	assertContainsJSON(t, "preferences.json", readSettingsJSON("preferences.json"), stored)
}
