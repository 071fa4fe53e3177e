package prefs

import (
	"image"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/appconfig/configtest"
	"eddy/engine/fsutil"
	"eddy/engine/imagestore"
	"eddy/engine/request"
)

func TestJobStoreClosePersistsInitImages(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	name, err := imagestore.AddImage(image.NewGray(image.Rect(0, 0, 16, 16)))
	if err != nil {
		t.Fatal(err)
	}
	jobStore := JobStore{ConfigDirectory: appconfig.LoadConfig().ConfigDirectory}
	if err := jobStore.WriteJobs([]QueuedJob{{Request: request.Request{InitImage: name}, ImageCount: 1}}); err != nil {
		t.Fatal(err)
	}
	imageDirectory := fsutil.NewOSDirectory(appconfig.LoadConfig().InitImageDirectory)
	if imageDirectory.HasEntry(name) {
		t.Error("the init image was stored while the job was only queued")
	}
	jobStore.Close()
	if !imageDirectory.HasEntry(name) {
		t.Error("the next window cannot read the init image of the queued job")
	}
}
