package generate

import (
	"context"
	"slices"

	"eddy/models/filematch"
	"eddy/ui/widgets"
)

// UnsavedImageCount returns the number of images that could not be saved. The tab retains them for a retry.
func (t *Tab) UnsavedImageCount() int { return len(t.unsavedResults) }

func (t *Tab) saveToOutputDirectory() {
	t.saveResult(t.previewPane.result, t.deps.Config.Get().OutputDirectory)
}

func (t *Tab) saveToSelectedDirectory() {
	result := t.previewPane.result
	t.deps.Dialogs.ShowDirectoryDialog(func(directory string) { t.saveResult(result, directory) })
}

func (t *Tab) saveResult(result *imageResult, directory string) {
	t.previewPane.saveButton.Hide()
	t.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		// A draft's paths are not yet recorded.
		filematch.RecordUsedPaths(t.deps.ActiveModel.Loader, result.modelReference, result.Request)
		path, err := result.SaveToDirectory(directory)
		widgets.RunOnUIThread(func() {
			result.path = path
			t.recordSaveAttempt(result)
			t.deps.Notifier.ShowError(err)
			if t.previewPane.result == result {
				t.showResult(result)
			}
		})
	})
}

// recordSaveAttempt adds result to the thumbnail bar, or to the unsaved results if it has no path.
func (t *Tab) recordSaveAttempt(result *imageResult) {
	t.unsavedResults = slices.DeleteFunc(t.unsavedResults, func(other *imageResult) bool { return other == result })
	result.hasSaveFailed = result.path == ""
	if result.hasSaveFailed {
		t.unsavedResults = append(t.unsavedResults, result)
	} else {
		t.thumbnailBar.prependResult(result)
		t.deps.FileEvents.NotifyFileSaved(result.path)
	}
	t.updateQueue()
}
