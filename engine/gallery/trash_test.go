package gallery

import (
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"eddy/engine/appconfig"
)

func TestTrashRestoresConcurrentlyWithoutOverwriting(t *testing.T) {
	fixture := newGalleryFixture(t)
	firstPath := fixture.writeImage("a.png", "m", "first")
	cellPath := fixture.writeImage("cells/a.png", "m", "cell")
	lastPath := fixture.writeImage("z.png", "m", "last")
	trash := Trash(appconfig.LoadConfig().OutputDirectory)
	fixture.requireNoError(trash.DeleteImages([]string{firstPath, fixture.JoinPath("missing.png"), cellPath}))
	fixture.requireNoError(trash.DeleteImages([]string{lastPath}))
	if err := trash.DeleteImages([]string{filepath.Join(t.TempDir(), "a.png")}); err == nil {
		t.Error("DeleteImages accepted a path outside the gallery")
	}
	if entries := fixture.listEntries(); len(entries) != 0 {
		t.Errorf("entries = %q, expected none", joinNameSuffixes(entries))
	}

	fixture.writeImage("a.png", "m", "replacement")
	trash.PurgeExpiredBatches(time.Now().AddDate(0, 0, TrashRetentionDays-1))
	if restored, err := trash.RestoreLastBatch(); err != nil || !slices.Equal(restored, []string{lastPath}) {
		t.Errorf("RestoreLastBatch = %v, %v, expected %s", restored, err, lastPath)
	}
	var restores sync.WaitGroup
	for range 2 {
		restores.Go(func() { _, _ = trash.RestoreLastBatch() })
	}
	restores.Wait()
	for _, prompt := range []string{"first", "cell", "last", "replacement"} {
		if (Query{Text: prompt}).FilterEntries(fixture.listEntries()) == nil {
			t.Errorf("no image has the prompt %q", prompt)
		}
	}

	fixture.requireNoError(trash.DeleteImages([]string{lastPath}))
	const unrelatedPath = ".deleted/unrelated/a.png"
	fixture.writeImage(unrelatedPath, "m", "")
	trash.PurgeExpiredBatches(time.Now().AddDate(0, 0, TrashRetentionDays+1))
	if _, paths := trash.FindLastBatch(); paths != nil || !fixture.HasEntry(unrelatedPath) {
		t.Errorf("the last batch has %v, expected only %s to remain", paths, unrelatedPath)
	}
}
