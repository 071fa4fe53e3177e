package training

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// zeroCachedTensors zeroes the last bytes of every file in the training cache that holds tensors.
func zeroCachedTensors(t *testing.T) {
	fileCount := 0
	cacheDirectory := newTestDependencies(nil).getCachePath("")
	must(0, filepath.WalkDir(cacheDirectory, func(path string, entry fs.DirEntry, err error) error {
		extension := filepath.Ext(path)
		if err != nil || entry.IsDir() || extension != "" && extension != ".safetensors" {
			return err
		}
		content := must(os.ReadFile(path))
		headerEnd := bytes.Index(content, []byte("}}")) + 16
		clear(content[max(headerEnd, len(content)/2):])
		fileCount++
		return os.WriteFile(path, content, 0o600)
	}))
	if fileCount == 0 {
		t.Fatal("the training cache is empty")
	}
}

func TestCorruptTrainingCacheDoesNotChangeTheResult(t *testing.T) {
	for model, options := range map[string][]string{"tiny-flux": nil, "": {"method", MethodScratch, "batch", "2"}} {
		directory := createDataset(t)
		trainRun := func() []byte {
			plan := must(planRun(t, directory, model, append(options, "steps", "2", "checkpoints", "1")...))
			run := startRun(t, plan)
			defer run.Close()
			must(0, run.Train(t.Context(), Callbacks{}))
			return readStateFile(run)
		}
		expected := trainRun()
		zeroCachedTensors(t)
		if !bytes.Equal(trainRun(), expected) {
			t.Errorf("model %q: the trained state differs after the cache was corrupted", model)
		}
	}
}
