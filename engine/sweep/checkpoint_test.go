package sweep

import (
	"image"
	"os"
	"testing"
	"time"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/gallery"
)

func TestConcurrentRunsGetSeparateCheckpoints(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	first := devicetest.Must(OpenCheckpoint(appconfig.LoadConfig().CacheDirectory, Sweep{}))
	second := devicetest.Must(OpenCheckpoint(appconfig.LoadConfig().CacheDirectory, Sweep{}))
	if first.Seed() == second.Seed() {
		t.Errorf("both runs have the seed %d", first.Seed())
	}
	devicetest.Must(first.Close())
	devicetest.Must(second.Close())
}

func TestCheckpointIsRetainedUntilItExpires(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	cell := newRecord("a fox", 1).Cell
	for age, expectedToExist := range map[time.Duration]bool{13 * 24 * time.Hour: true, 15 * 24 * time.Hour: false} {
		checkpoint := devicetest.Must(OpenCheckpoint(appconfig.LoadConfig().CacheDirectory, Sweep{Model: age.String()}))
		devicetest.Must(0, checkpoint.Save(cell, gallery.GeneratedImage{Image: image.NewGray(image.Rect(0, 0, 4, 4))}))
		devicetest.Must(checkpoint.Close())
		devicetest.Must(0, os.Chtimes(checkpoint.directory, time.Time{}, time.Now().Add(-age)))

		another := devicetest.Must(OpenCheckpoint(appconfig.LoadConfig().CacheDirectory, Sweep{Model: "another"}))
		devicetest.Must(another.Close())

		if _, exists := checkpoint.Load(cell); exists != expectedToExist {
			t.Errorf("after %v the cell exists: %v", age, exists)
		}
	}
}
