package train

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/dustin/go-humanize/english"

	"eddy/ui/widgets"
)

// undoBulkEdit reverts the dataset's latest "All captions…" edit.
func (p *datasetPage) undoBulkEdit() {
	p.editor.saveCaption()
	p.undoButton.Disable() // until the scan, so that a double click reverts one edit
	directory := p.directory
	p.ioQueue.EnqueueJob(func(context.Context) {
		conflictPaths, err := p.deps.newUndoStack(directory).Undo()
		widgets.RunOnUIThread(func() {
			if err != nil {
				p.deps.Notifier.ShowError(err)
			} else {
				p.deps.Notifier.ShowInfo(describeUndo(conflictPaths))
			}
		})
	})
	p.startScan()
}

func describeUndo(conflictPaths []string) string {
	if len(conflictPaths) == 0 {
		return "The captions are restored."
	}
	return fmt.Sprintf("The captions are restored, except for later changes in %s, such as %s.",
		english.Plural(len(conflictPaths), "file", ""), filepath.Base(conflictPaths[0]))
}
