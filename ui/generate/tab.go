// Package generate implements the Generate tab: txt2img, img2img, inpainting and the job queue.
package generate

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"fyne.io/fyne/v2"

	"eddy/engine/gallery"
	"eddy/engine/queue"
	"eddy/engine/request"
	"eddy/models/discovery"
	"eddy/ui/form"
	"eddy/ui/maskeditor"
	"eddy/ui/referencepanel"
	"eddy/ui/widgets"
)

// countSetting has the form of a setting, although the image count belongs to the job and not to the request.
var countSetting = request.Setting{
	Key:   "count",
	Label: "Batch count",
	Hint:  "How many images. Each uses the next seed.",
}

// A Tab is the Generate tab. Use it only on the UI goroutine; its jobs call widgets.RunOnUIThread.
type Tab struct {
	deps           Dependencies
	form           *form.Form
	initImagePanel *maskeditor.InitImagePanel
	referencePanel *referencepanel.Panel
	seedLock       *widgets.Check
	actionPanel    *widgets.ActionPanel
	previewPane    *previewPane
	thumbnailBar   *thumbnailBar
	queuePanel     *queuePanel
	view           fyne.CanvasObject

	cancelRunningJob  context.CancelFunc // nil unless a queued job is running
	isWaitingForModel bool               // Start was called during a model load
	livePreview       livePreview
	queue             jobQueue
	unsavedResults    []*imageResult // whose saving failed
	validationQueue   *queue.Queue
}

// New builds the tab, and loads the recent images and the persisted queue in the background.
func New(deps Dependencies) *Tab {
	t := &Tab{deps: deps, validationQueue: deps.Scheduler.NewQueue()}
	t.buildForm()
	t.actionPanel = widgets.NewActionPanel("Generate", t.Start, t.Stop)
	t.thumbnailBar = newThumbnailBar(t.showSavedImage)
	showFile := func() { deps.FileManager.ShowFile(t.previewPane.result.path) }
	t.previewPane = newPreviewPane(t.saveToOutputDirectory, t.saveToSelectedDirectory, t.reuseParameters, showFile)
	t.queuePanel = newQueuePanel(t)
	actions := widgets.NewColumn(0, t.queuePanel.view, t.actionPanel.View)
	content := widgets.WithPadding(12, widgets.Margin, t.previewPane.view)
	t.view = widgets.NewTabPage(t.form.View, actions, content, t.thumbnailBar.view)

	deps.ActiveModel.AddModelListener(t.handleModelChange)
	deps.FileEvents.AddDropHandler(t.handleDroppedFile)
	t.restoreOrphanedJobs()
	deps.Scheduler.DiskQueue.EnqueueJob(func(ctx context.Context) {
		t.thumbnailBar.loadRecentImages(ctx, t.deps.Config.Get().OutputDirectory)
	})
	return t
}

func (t *Tab) buildForm() {
	t.form = form.New(t.deps.buildFormDependencies(), t.deps.Prefs.GenerateForms, t.generateWithPrompt)
	t.form.OnValidate = func() error {
		_, err := t.parseForm()
		return err
	}
	t.form.Prompt.Entry.OnPaste = t.deps.Importer.ImportPastedParameters
	t.seedLock = t.form.AddFlag("seed_locked", "Lock")
	panelDeps := t.deps.buildInitImageDependencies()
	t.initImagePanel = maskeditor.NewInitImagePanel(panelDeps, t.form, t.displayedImage, t.updateDraft)
	t.referencePanel = referencepanel.New(t.deps.buildFormDependencies(), t.form, t.displayedImage)
	t.initImagePanel.ComputeDefaultSize = t.referencePanel.ComputeDefaultSize
	basicFields := slices.Concat(
		[]*form.Field{t.referencePanel.Field},
		t.form.AddGuidanceFields(t.updateDraft),
		[]*form.Field{t.form.AddSliderField(form.LookupSetting("steps"), widgets.NewSlider(1, 60, 1), t.updateDraft)},
		t.form.AddSamplerFields(t.updateDraft),
		t.initImagePanel.Fields,
		[]*form.Field{t.form.AddInstalledItemField(form.LookupSetting("lora"), discovery.LoRA)},
	)
	seedField := t.addSeedField()
	countField := t.form.AddInlineField(countSetting, widgets.NumberFieldWidth)
	t.form.ArrangeFields(basicFields, t.form.AddAdvancedFields(seedField, countField))
}

// addSeedField adds a field that locks the seed when the user enters one, and unlocks it when the user clears it.
func (t *Tab) addSeedField() *form.Field {
	field := t.form.AddInlineField(form.LookupSetting("seed"), widgets.SelectFieldWidth, t.seedLock)
	field.Entry.PlaceHolder = "Random"
	field.Entry.OnChanged = func(text string) {
		if !t.form.IsSettingValues {
			t.seedLock.SetChecked(text != "")
			t.form.NotifyChanged()
		}
	}
	return field
}

// Title returns the tab's label.
func (t *Tab) Title() string { return "Generate" }

// View returns the tab's content.
func (t *Tab) View() fyne.CanvasObject { return t.view }

// SetShown focuses the prompt and removes the thumbnails of deleted files when the tab becomes visible.
func (t *Tab) SetShown(isShown bool) {
	if !isShown {
		return
	}
	t.thumbnailBar.removeMissingFiles(t.deps.Scheduler.DiskQueue)
	if t.form.Prompt.IsActive() {
		widgets.FocusWithoutScrolling(t.deps.Window.Canvas(), t.form.Prompt.Entry)
	}
}

// Prompt returns the text of the prompt field.
func (t *Tab) Prompt() string { return t.form.Prompt.Text() }

// ShowHistory shows the prompt history.
func (t *Tab) ShowHistory() { t.form.ShowHistory() }

// ShowPresets shows the presets dialog.
func (t *Tab) ShowPresets() { t.form.ShowPresets() }

// MoveThumbnailSelection shows the image at offset from the selected thumbnail. A positive offset selects an older one.
func (t *Tab) MoveThumbnailSelection(offset int) { t.thumbnailBar.moveSelection(offset) }

// parseForm returns the form's request, with the last used seed, and marks the invalid fields. It does no I/O.
func (t *Tab) parseForm() (request.Request, error) {
	req, requestErr := t.form.ParseRequest()
	_, countErr := t.parseImageCount()
	return req, cmp.Or(requestErr, countErr)
}

// parseImageCount marks the count field if it is invalid.
func (t *Tab) parseImageCount() (int, error) {
	field := t.form.Field("count")
	imageCount, err := request.ParseImageCount(field.Text())
	field.SetError(err)
	return imageCount, err
}

func (t *Tab) isSeedRandom() bool { return !t.seedLock.Checked || t.form.Field("seed").Text() == "" }

func (t *Tab) showSeed(seed uint64) {
	t.form.SetFieldValues(map[string]string{"seed": strconv.FormatUint(seed, 10)})
}

// RestoreState shows the stored settings and the latest images, for the first frame. The model need not be loaded.
func (t *Tab) RestoreState() {
	t.loadForm()
	t.showWelcome()
	t.thumbnailBar.waitForLoad()
}

func (t *Tab) loadForm() {
	t.initImagePanel.PreserveInitImage(func() { t.form.LoadState(map[string]string{"count": "1", "seed": ""}) })
	t.referencePanel.RemoveMissingImages()
}

func (t *Tab) showWelcome() {
	onPromptSelected := func(prompt string) { t.generateFromNoise(map[string]string{"prompt": prompt}) }
	t.previewPane.showWelcome(newWelcomeScreen(t.deps, onPromptSelected))
	t.thumbnailBar.highlightPath("")
}

func (t *Tab) handleModelChange() {
	if t.form.HasModel() || t.previewPane.result == nil { // an image that was selected during the launch stays
		t.showWelcome()
	}
	t.loadForm()
	t.warmUpModel()
}

func (t *Tab) showResult(result *imageResult) {
	t.previewPane.showResult(result)
	t.thumbnailBar.highlightPath(result.path)
}

func (t *Tab) showSavedImage(path string) {
	t.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		generated, err := gallery.LoadGeneratedImage(path)
		if err != nil {
			widgets.RunOnUIThread(func() { t.deps.Notifier.ShowError(err) })
			return
		}
		result := newImageResult(generated, path)
		widgets.RunOnUIThread(func() { t.showResult(result) })
	})
}

// reuseParameters loads the model and the settings of the displayed image.
func (t *Tab) reuseParameters() {
	result := t.previewPane.result
	t.deps.Importer.ResolveParameters(result.GenerationParameters, func(values map[string]string) {
		t.LoadSettings(values)
		t.showResult(result)
	})
}

// ImportResult shows an image that another tab generated with modelReference, and loads that model and its settings.
func (t *Tab) ImportResult(modelReference string, generated gallery.GeneratedImage) {
	t.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		result := newImageResult(generated, "")
		result.modelReference = modelReference
		applyResult := func() {
			t.LoadSettings(result.Request.FormatSettings())
			t.showResult(result)
		}
		widgets.RunOnUIThread(func() { t.deps.ActiveModel.RunWithModel(modelReference, applyResult) })
	})
}

// LoadSettings sets the fields that values names, and locks the seed if values has one.
func (t *Tab) LoadSettings(values map[string]string) {
	t.form.RunUndoable(func() {
		t.form.SetFieldValues(values)
		if values["seed"] != "" {
			t.form.SetAdvancedVisible(true) // so that the locked seed is visible
			t.seedLock.SetChecked(true)
		}
	})
}
