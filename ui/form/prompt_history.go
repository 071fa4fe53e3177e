package form

import (
	"context"

	"eddy/ui/widgets"
)

// AddPromptToHistory adds a prompt to the history.
func (f *Form) AddPromptToHistory(prompt string) {
	f.deps.Scheduler.WriteInBackground(func() error { return f.deps.Prefs.AddPromptToHistory(prompt) })
}

// ShowHistory shows a picker of the prompt history.
func (f *Form) ShowHistory() {
	f.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		prompts, err := f.deps.Prefs.PromptHistory.Load()
		widgets.RunOnUIThread(func() {
			f.deps.Notifier.ShowError(err)
			showPicker(f.deps.Window, picker{
				title:      "Prompt history",
				hint:       "The latest come first. Click one, or press Enter for the first.",
				items:      prompts,
				cellWidth:  listCellWidth,
				onSelected: func(prompt string) { f.ReplaceFieldValues(map[string]string{"prompt": prompt}) },
			})
		})
	})
}
