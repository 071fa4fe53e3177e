package models

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"eddy/models/catalog"
	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/hub/hubtest"
	"eddy/ui/uitest"
	"eddy/ui/widgets"
)

var loraCategory = findCategory(discovery.LoRA)

func TestSearchPathIsAddedBrowsedAndRemoved(t *testing.T) {
	f := newFixture(t)
	directory := t.TempDir()
	discoverytest.WriteSafetensors(t, directory, "big.safetensors", discoverytest.SDXLShapes)
	discoverytest.WriteSafetensors(t, directory, "ink.safetensors", discoverytest.LoRAShapes)
	discoverytest.WriteFile(t, directory, "old.ckpt", "PK\x03\x04 and so on")
	f.searchPaths.entry.SetText(`"` + directory + `" `)
	f.runAndWaitForScan(func() { f.searchPaths.entry.TypedKey(&fyne.KeyEvent{Name: fyne.KeyReturn}) })

	rows := f.assertRows(findCategory(discovery.Model), "starter FLUX…) [In use]", "big… [Get files]")
	if summary := rows[1].summaryLabel.Text; !strings.Contains(summary, "SDXL") {
		t.Errorf("summary = %q, expected it to name SDXL", summary)
	}
	f.assertRows(otherCategory, "old 14 B · A pickle…instead.")
	test.Tap(f.assertRows(loraCategory, "ink Stable Diffusion 1…[Use]")[0].button)
	if !slices.Equal(f.usedItems, []string{"lora ink"}) {
		t.Errorf("used items = %q", f.usedItems)
	}
	f.runAndWaitForScan(func() { test.Tap(f.searchPaths.removeButtons[directory]) })
	f.assertRows(loraCategory)

	f.AddSearchPath(directory + "/absent")
	f.WaitUntil("an error", f.Notifier.View.Visible)
}

func TestLongListIsSearchableAndRendersOnlyVisibleRows(t *testing.T) {
	f := newFixture(t)
	directory := t.TempDir()
	for i := range 300 {
		name := fmt.Sprintf("set%d/Style %03d.safetensors", i%3, i)
		discoverytest.WriteSafetensors(t, directory, name, discoverytest.LoRAShapes)
	}
	f.runAndWaitForScan(func() { f.AddSearchPath(directory) })
	test.Tap(f.browser.categoryButtons[loraCategory])
	if rowCount := len(f.listVisibleRows()); rowCount > 20 || f.browser.titleLabel.Text != "300 LoRAs" {
		t.Errorf("rendered %d rows of %s", rowCount, f.browser.titleLabel.Text)
	}
	f.browser.list.ScrollToBottom()
	for _, separator := range []string{"/", `\`} {
		// The digits alone may occur in the name of the temporary directory.
		f.browser.searchEntry.SetText(" SET1" + separator + "STYLE 295.safe")
		f.assertRows(loraCategory, "Style 295…[Use]")
	}
}

func TestOffscreenRowIsActivatedByKeyboard(t *testing.T) {
	f := newFixture(t)
	directory := t.TempDir()
	for i := range 40 {
		discoverytest.WriteSafetensors(t, directory, fmt.Sprintf("ink%02d.safetensors", i), discoverytest.LoRAShapes)
	}
	f.runAndWaitForScan(func() { f.AddSearchPath(directory) })
	canvas := f.Window.Canvas()
	isStopped := false
	widgets.BindStartStopKeys(canvas, func() {}, func() { isStopped = true })
	uitest.PressTabUntilFocused(t, canvas, f.browser.categoryButtons[loraCategory])
	uitest.PressKeys(canvas, fyne.KeySpace)
	uitest.PressTabUntilFocused(t, canvas, f.browser.list)
	uitest.PressKeys(canvas, fyne.KeyReturn, fyne.KeyEnd, fyne.KeyUp, fyne.KeyReturn, fyne.KeyEscape)
	title := f.browser.titleLabel.Text
	if !slices.Equal(f.usedItems, []string{"lora ink38"}) || title != "ink38" || !isStopped {
		t.Errorf("used items = %q, detail title = %q, Escape received = %t", f.usedItems, title, isStopped)
	}
}

func TestMissingComponentsAreDownloadedOnRequestAndModelIsSelected(t *testing.T) {
	f, server := newHubFixture(t, map[string]hubtest.Files{"o/r": {
		"t5.safetensors": discoverytest.EncodeSafetensors(discoverytest.NewT5Shapes(8)),
		"ae.safetensors": discoverytest.EncodeSafetensors(discoverytest.VAEShapes),
	}})
	missing := components.MissingComponentsError{
		ModelName:  "flux.safetensors",
		Components: []string{"T5", "VAE"},
		Downloads: []catalog.Entry{
			{Name: "o/r/t5.safetensors", Title: "T5", License: "Apache 2.0", DownloadBytes: 9e9},
			{Name: "o/r/absent.safetensors", Title: "VAE", License: "MIT", DownloadBytes: 3e8},
		},
	}
	banner := f.Notifier
	banner.ShowError(missing)
	if !strings.Contains(banner.Label.Text, "T5 · 9.0 GB download · Apache 2.0") ||
		banner.ActionButton.Text != "Download 9.3 GB and open" {
		t.Errorf("banner = %q, button = %q", banner.Label.Text, banner.ActionButton.Text)
	}
	if files := server.DrainRequestedFiles(); files != "" {
		t.Errorf("files requested before confirmation = %q", files)
	}
	f.runAndWaitForScan(func() { test.Tap(banner.ActionButton) })
	if f.usedItems != nil || !strings.Contains(banner.Label.Text, "absent") {
		t.Errorf("after a failure, used items = %q, banner = %q", f.usedItems, banner.Label.Text)
	}
	missing.Downloads[1].Name = "o/r/ae.safetensors"
	banner.ShowError(missing)
	f.runAndWaitForScan(func() { test.Tap(banner.ActionButton) })
	if !slices.Equal(f.usedItems, []string{"model flux.safetensors"}) || banner.View.Visible() {
		t.Errorf("used items = %q, banner = %q", f.usedItems, banner.Label.Text)
	}
	f.assertRows(findCategory(discovery.TextEncoder), "o/r/t5.safetensors T5…B")
}

func TestDownloadIsCanceledFailsOrIsOffered(t *testing.T) {
	vae := catalog.Entries[len(catalog.Entries)-1]
	const weightsFile = "diffusion_pytorch_model.safetensors"
	f, server := newHubFixture(t, map[string]hubtest.Files{
		vae.Name: {"config.json": `{"_class_name": "AutoencoderKL"}`, weightsFile: "never sent"},
		"o/ink":  {"ink.safetensors": discoverytest.EncodeSafetensors(discoverytest.LoRAShapes)},
	})
	server.StalledFileName = weightsFile
	actionPanel := f.downloads.actionPanel
	f.browser.searchEntry.SetText(vae.Name)
	test.Tap(f.assertRows(catalogCategory, vae.Title+"…MIT [Download]")[0].button)
	f.WaitUntil("progress", func() bool { return strings.Contains(actionPanel.StatusLabel.Text, "32 B of 42 B") })
	isLoaded := false
	f.ActiveModel.SelectModel("another", func(ok bool) { isLoaded = ok })
	f.WaitUntil("a model to load during the download", func() bool { return isLoaded })
	f.runAndWaitForScan(func() { test.Tap(f.assertRows(catalogCategory, vae.Title+"…[Stop]")[0].button) })
	if f.Notifier.View.Visible() || actionPanel.Button.Text != "Get" {
		t.Errorf("after Stop, banner = %q, button = %q", f.Notifier.Label.Text, actionPanel.Button.Text)
	}

	f.downloads.entry.SetText("o/absent")
	f.runAndWaitForScan(f.Start)
	if !strings.Contains(f.Notifier.Label.Text, "no model called o/absent") || f.Notifier.ActionButton.Visible() {
		t.Errorf("banner = %q", f.Notifier.Label.Text)
	}
	f.downloads.entry.SetText(" https://huggingface.co/o/ink ")
	f.runAndWaitForScan(f.Start)
	test.Tap(f.Notifier.ActionButton)
	if !slices.Equal(f.usedItems, []string{"lora o/ink/ink.safetensors"}) || f.downloads.entry.Text != "" {
		t.Errorf("used items = %q, entry = %q", f.usedItems, f.downloads.entry.Text)
	}
}

func TestRateLimitDelayIsShownUntilDownloadContinues(t *testing.T) {
	f, server := newHubFixture(t, map[string]hubtest.Files{
		"o/r": {"ink.safetensors": discoverytest.EncodeSafetensors(discoverytest.LoRAShapes)},
	})
	server.RateLimitedCount.Store(2)
	f.downloads.entry.SetText("o/r")
	f.runAndWaitForScan(func() {
		f.Start()
		f.WaitUntil("the countdown", func() bool {
			return f.downloads.actionPanel.StatusLabel.Text == "r: rate limited, retrying in 1s"
		})
	})
	f.assertRows(loraCategory, "o/r/ink.safetensors…[Use]")
}
