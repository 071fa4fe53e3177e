package window

import (
	"context"

	"fyne.io/fyne/v2"

	"eddy/engine/fsutil"
	"eddy/models/discovery"
	"eddy/ui/paramimport"
	"eddy/ui/widgets"
)

// A dropTarget is a tab with controls that accept dropped files.
type dropTarget interface {
	// AcceptDrop reports whether a control at position, which is relative to the canvas, accepted the files at paths.
	AcceptDrop(position fyne.Position, paths []string) bool
}

// handleDrop adds a directory to the model search paths, and imports the generation parameters of a file.
// It loads any other file that no drop handler accepts as the model; if that is a LoRA or a VAE, the banner suggests
// using it as one. On the Train tab, a drop selects the dataset. A dropTarget has precedence over all of these.
func (w *Window) handleDrop(position fyne.Position, uris []fyne.URI) {
	paths := make([]string, len(uris))
	for i, uri := range uris {
		paths[i] = uri.Path()
	}
	if target, ok := w.activeTab.(dropTarget); ok && target.AcceptDrop(position, paths) {
		return
	}
	if w.activeTab == tab(w.trainTab) && len(paths) > 0 {
		w.trainTab.SetDatasetDirectory(paths[0])
		return
	}
	for _, path := range paths {
		w.scheduler.DiskQueue.EnqueueJob(func(context.Context) { w.readDroppedPath(path) })
	}
}

// readDroppedPath runs on the disk queue.
func (w *Window) readDroppedPath(droppedPath string) {
	path := fsutil.ResolveUserPath(droppedPath)
	if fsutil.NewOSDirectory(path).Exists() {
		widgets.RunOnUIThread(func() {
			w.showTab(w.modelsTab)
			w.modelsTab.AddSearchPath(path)
		})
		return
	}
	file := paramimport.ReadParameterFile(path)
	widgets.RunOnUIThread(func() {
		if !w.importer.ImportFile(file) && !w.fileEvents.DispatchDrop(path) {
			w.UseItem(discovery.Model, path)
		}
	})
}
