package thumbnail

import (
	"image"
	"os"
	"path/filepath"
	"testing"
	"time"

	"eddy/engine/appconfig"
	"eddy/engine/appconfig/configtest"
	"eddy/engine/fsutil"
)

func TestLeastRecentlyUsedThumbnailIsEvictedOverBudget(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	directory := fsutil.NewOSDirectory(filepath.Join(appconfig.LoadConfig().CacheDirectory, "thumbnails"))
	missCount := 0
	loadThumbnail := func(key string) {
		_, err := LoadOrCreate(appconfig.LoadConfig().CacheDirectory, key, func() (*image.RGBA, error) {
			missCount++
			return image.NewRGBA(image.Rect(0, 0, 4, 4)), nil
		})

		if err != nil {
			t.Fatal(err)
		}
	}
	for i, key := range []string{"unused", "used"} {
		loadThumbnail(key)
		modTime := time.Now().Add(-time.Duration(i+1) * time.Hour)
		_ = os.Chtimes(directory.JoinPath(key+".jpg"), modTime, modTime)
	}
	_ = os.Truncate(directory.JoinPath("unused.jpg"), maxCacheBytes-100)
	loadThumbnail("used")
	createdCount.Store(0)
	loadThumbnail("new")
	if missCount != 3 {
		t.Errorf("%d cache misses, expected 3", missCount)
	}
	for fileName, expected := range map[string]bool{"unused.jpg": false, "used.jpg": true, "new.jpg": true} {
		if actual := directory.HasEntry(fileName); actual != expected {
			t.Errorf("HasEntry(%q) = %v, expected %v", fileName, actual, expected)
		}
	}
}
