// Package prefs persists the window's preferences, form values, prompt history, presets and job queue.
package prefs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"eddy/engine/appconfig"
	"eddy/engine/fsutil"
)

const (
	fileName      = "preferences.json"
	formatVersion = 1
	saveDelay     = 500 * time.Millisecond // debounces saves, so that a drag is written once
)

// Preferences are the file's contents.
type Preferences struct {
	Version       int                  `json:"version"`
	Theme         string               `json:"theme"`
	WindowWidth   float32              `json:"width"`
	WindowHeight  float32              `json:"height"`
	RecentModels  []string             `json:"models"`   // most recent first
	GenerateForms map[string]FormState `json:"generate"` // by model, since each has its own size and steps
	CompareForms  map[string]FormState `json:"compare"`
	TrainForm     FormState            `json:"train"` // for all models, since testing a result changes the model

	ModelInfo map[string]CachedModelInfo `json:"model_info"` // by model, as of its last load
}

// A FormState holds the values of a tab's controls.
type FormState struct {
	Values map[string]string `json:"texts"` // the user's input, by setting key
	Flags  map[string]bool   `json:"flags"`
}

// A Store holds the preferences and saves them to their file. Modify them on one goroutine, then call ScheduleSave.
type Store struct {
	Preferences

	// These are separate files, which are read at each use.
	PromptHistory appconfig.JSONStore[[]string] // most recent first
	Presets       appconfig.JSONStore[PresetValues]

	path        string
	mutex       sync.Mutex
	unsavedJSON jsonObject // nil if no save is pending
	savedJSON   jsonObject // as this process last read or wrote them
	saveTimer   *time.Timer
}

// Open loads the preferences. If the file is corrupt or has a newer version, Open renames it and uses the defaults.
func Open(configDirectory string) *Store {
	store := &Store{
		PromptHistory: appconfig.JSONStore[[]string](filepath.Join(configDirectory, "history.json")),
		Presets:       appconfig.JSONStore[PresetValues](filepath.Join(configDirectory, "presets.json")),
		path:          filepath.Join(configDirectory, fileName),
	}
	store.Preferences, _ = store.readFile() // Flush gets the same error, and reports it
	store.Version = formatVersion
	if store.GenerateForms == nil {
		store.GenerateForms = map[string]FormState{}
	}
	if store.CompareForms == nil {
		store.CompareForms = map[string]FormState{}
	}
	if store.ModelInfo == nil {
		store.ModelInfo = map[string]CachedModelInfo{}
	}
	store.savedJSON = convertToJSONObject(store.Preferences)
	return store
}

func (s *Store) readFile() (Preferences, error) {
	var preferences Preferences
	err := fsutil.NewOSDirectory(filepath.Dir(s.path)).ReadJSON(fileName, &preferences)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return preferences, nil
	case err != nil || preferences.Version > formatVersion:
		return Preferences{}, fsutil.BackUpCorruptFile(s.path)
	}
	return preferences, nil
}

// AddRecentModel moves or adds modelReference to the front of RecentModels, and schedules a save.
func (s *Store) AddRecentModel(modelReference string) {
	const maxRecentModelCount = 8
	s.RecentModels = appconfig.PrependRecent(s.RecentModels, modelReference, maxRecentModelCount)
	s.ScheduleSave()
}

// ScheduleSave takes a snapshot of the preferences, and writes it in the background after saveDelay.
func (s *Store) ScheduleSave() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.unsavedJSON = convertToJSONObject(s.Preferences)
	if s.saveTimer != nil {
		s.saveTimer.Stop()
	}
	s.saveTimer = time.AfterFunc(saveDelay, func() { _ = s.Flush() }) // the Flush at shutdown reports a failure
}

// Flush writes the pending snapshot, merged with any changes that another Eddy process has made to the file.
func (s *Store) Flush() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.unsavedJSON == nil {
		return nil
	}
	return fsutil.RunWithFileLock(filepath.Dir(s.path), s.mergeAndWriteFile)
}

// mergeAndWriteFile requires s.mutex and the directory's file lock.
func (s *Store) mergeAndWriteFile() error {
	stored, err := s.readFile()
	if err != nil {
		return err
	}
	content := s.unsavedJSON
	if stored.Version == formatVersion {
		content = mergeChanges(s.savedJSON, s.unsavedJSON, convertToJSONObject(stored))
	}
	if err := fsutil.WriteFileAtomic(s.path, fsutil.NewJSONWriteFunc(content)); err != nil {
		return err
	}
	s.savedJSON = s.unsavedJSON
	s.unsavedJSON = nil
	return nil
}
