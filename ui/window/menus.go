package window

import (
	"runtime"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/driver/desktop"

	"eddy/ui/logging"
)

// buildMainMenu uses the labels "About" and "Settings…", which Fyne moves to the application menu on macOS.
func (w *Window) buildMainMenu() *fyne.MainMenu {
	return fyne.NewMainMenu(
		w.buildFileMenu(), w.buildEditMenu(), w.buildViewMenu(), w.buildRunMenu(), w.buildHelpMenu(),
	)
}

func (w *Window) buildFileMenu() *fyne.Menu {
	quitItem := &fyne.MenuItem{
		Label:    selectPlatformLabel("Quit", "Quit", "Exit"),
		IsQuit:   true,
		Shortcut: newShortcut(fyne.KeyQ),
		Action:   w.RequestQuit,
	}
	if runtime.GOOS == "darwin" { // the application menu has Quit
		quitItem = &fyne.MenuItem{Label: "Close Window", Shortcut: newShortcut(fyne.KeyW), Action: w.RequestQuit}
	}
	selectPromptFile := func() { w.dialogs.ShowFileDialog(w.generateTab.EnqueuePromptFile) }
	openOutputDirectory := func() { w.fileManager.OpenDirectory(w.config.Get().OutputDirectory) }
	return fyne.NewMenu("File",
		w.newGenerateTabItem("Run a file of prompts…", fyne.KeyO, selectPromptFile),
		w.newMenuItem("Open the output directory", "", openOutputDirectory),
		fyne.NewMenuItemSeparator(),
		w.newMenuItem(selectPlatformLabel("Preferences…", "Settings…", "Options…"), fyne.KeyComma, w.showPreferences),
		fyne.NewMenuItemSeparator(),
		quitItem,
	)
}

// buildEditMenu returns items that forward their shortcuts, which the menu intercepts, to the focused control.
func (w *Window) buildEditMenu() *fyne.Menu {
	newItem := func(label string, shortcut fyne.Shortcut) *fyne.MenuItem {
		return &fyne.MenuItem{Label: label, Shortcut: shortcut, Action: func() { w.forwardShortcut(shortcut) }}
	}
	clipboard := fyne.CurrentApp().Clipboard()
	return fyne.NewMenu("Edit",
		newItem("Undo", &fyne.ShortcutUndo{}),
		newItem("Redo", &fyne.ShortcutRedo{}),
		fyne.NewMenuItemSeparator(),
		newItem("Cut", &fyne.ShortcutCut{Clipboard: clipboard}),
		newItem("Copy", &fyne.ShortcutCopy{Clipboard: clipboard}),
		newItem("Paste", &fyne.ShortcutPaste{Clipboard: clipboard}),
		newItem("Select all", &fyne.ShortcutSelectAll{}),
	)
}

func (w *Window) forwardShortcut(shortcut fyne.Shortcut) {
	if focused, ok := w.Canvas().Focused().(fyne.Shortcutable); ok {
		focused.TypedShortcut(shortcut)
	} else if windowCanvas, ok := w.Canvas().(fyne.Shortcutable); ok {
		windowCanvas.TypedShortcut(shortcut)
	}
}

func (w *Window) buildViewMenu() *fyne.Menu {
	menu := fyne.NewMenu("View")
	for i, t := range w.tabs {
		digitKey := fyne.KeyName(strconv.Itoa(i + 1))
		menu.Items = append(menu.Items, w.newMenuItem(t.Title(), digitKey, func() { w.showTab(t) }))
	}
	menu.Items = append(menu.Items,
		fyne.NewMenuItemSeparator(),
		w.newGenerateTabItem("Newer image", fyne.KeyLeftBracket, func() { w.generateTab.MoveThumbnailSelection(-1) }),
		w.newGenerateTabItem("Older image", fyne.KeyRightBracket, func() { w.generateTab.MoveThumbnailSelection(1) }),
	)
	return menu
}

func (w *Window) buildRunMenu() *fyne.Menu {
	return fyne.NewMenu("Run",
		w.newMenuItem("Start", fyne.KeyReturn, func() { w.activeTab.Start() }),
		w.newMenuItem("Stop", fyne.KeyPeriod, func() { w.activeTab.Stop() }),
		fyne.NewMenuItemSeparator(),
		w.newGenerateTabItem("Queue…", fyne.KeyJ, w.generateTab.ShowQueue),
		w.newGenerateTabItem("Prompt history…", fyne.KeyR, w.generateTab.ShowHistory),
		w.newGenerateTabItem("Presets…", fyne.KeyP, w.generateTab.ShowPresets),
	)
}

func (w *Window) buildHelpMenu() *fyne.Menu {
	return fyne.NewMenu("Help",
		w.newMenuItem("Copy diagnostics", "", w.copyDiagnostics),
		w.newMenuItem("Show the log", "", func() { w.fileManager.ShowFile(logging.FilePath(w.config.Get())) }),
		w.newMenuItem("About", "", func() { dialog.ShowInformation("Eddy", logging.DescribeSystem(), w) }),
	)
}

func selectPlatformLabel(defaultLabel, macOSLabel, windowsLabel string) string {
	switch runtime.GOOS {
	case "darwin":
		return macOSLabel
	case "windows":
		return windowsLabel
	default:
		return defaultLabel
	}
}

// newShortcut returns key with Ctrl, or with Cmd on macOS. It returns nil if key is empty.
func newShortcut(key fyne.KeyName) fyne.Shortcut {
	if key == "" {
		return nil
	}
	return &desktop.CustomShortcut{KeyName: key, Modifier: fyne.KeyModifierShortcutDefault}
}

// newMenuItem returns an item that does nothing while a dialog is open.
func (w *Window) newMenuItem(label string, key fyne.KeyName, action func()) *fyne.MenuItem {
	return &fyne.MenuItem{Label: label, Shortcut: newShortcut(key), Action: func() {
		if w.Canvas().Overlays().Top() == nil {
			action()
		}
	}}
}

// newGenerateTabItem returns an item that shows the Generate tab before it calls action.
func (w *Window) newGenerateTabItem(label string, key fyne.KeyName, action func()) *fyne.MenuItem {
	return w.newMenuItem(label, key, func() {
		if w.activeTab != tab(w.generateTab) { // showTab would move the focus
			w.showTab(w.generateTab)
		}
		action()
	})
}

func (w *Window) copyDiagnostics() {
	diagnostics := logging.CollectDiagnostics(w.config.Get(), w.activeModel.Loader.Hub, w.activeModel.Model)
	fyne.CurrentApp().Clipboard().SetContent(diagnostics)
	w.notifier.ShowInfo("The diagnostics are on the clipboard. They contain no token, and ~ is your home directory.")
}

// RequestQuit calls OnQuit, after a confirmation if an image is unsaved.
func (w *Window) RequestQuit() {
	if w.generateTab.UnsavedImageCount() == 0 {
		w.OnQuit()
		return
	}
	w.showTab(w.generateTab)
	const message = "An image could not be saved. If its settings can be,\nit will be in the queue at the next launch."
	confirmation := dialog.NewConfirm("Unsaved images", message, func(isConfirmed bool) {
		if isConfirmed {
			w.OnQuit()
		}
	}, w)
	confirmation.SetConfirmText("Quit anyway")
	confirmation.SetDismissText("Cancel")
	confirmation.Show()
}
