package window

import (
	"eddy/engine/gallery"
	"eddy/engine/modelcache"
	"eddy/models"
	"eddy/ui/appstate"
	"eddy/ui/compare"
	"eddy/ui/dialogs"
	"eddy/ui/filemanager"
	gallerytab "eddy/ui/gallery"
	"eddy/ui/generate"
	"eddy/ui/jobs"
	"eddy/ui/lab"
	modelstab "eddy/ui/models"
	"eddy/ui/navigation"
	"eddy/ui/notification"
	"eddy/ui/paramimport"
	"eddy/ui/prefs"
	"eddy/ui/train"
)

// createServices creates the services that the tabs share.
func (w *Window) createServices(loader models.Loader, store *prefs.Store, loadModel modelcache.ModelLoader) {
	w.config = loader.Config
	w.prefs = store
	w.scheduler = jobs.NewScheduler(loadModel)
	w.notifier = notification.NewNotifier(w.Window, w)
	w.activeModel = appstate.NewActiveModel(loader, store, w.scheduler, w.notifier)
	w.fileEvents = &navigation.FileEvents{}
	w.dialogs = dialogs.NewPresenter(w.Window, w.notifier.ShowError)
	w.fileManager = filemanager.NewLauncher(w.notifier.ShowError)
	w.importer = paramimport.NewImporter(paramimport.Dependencies{
		ActiveModel: w.activeModel,
		Scheduler:   w.scheduler,
		Notifier:    w.notifier,
		Navigator:   w,
	})
}

func (w *Window) createTabs() {
	w.generateTab = w.newGenerateTab()
	w.modelsTab = w.newModelsTab()
	w.compareTab = w.newCompareTab()
	w.trainTab = w.newTrainTab()
	w.tabs = []tab{w.generateTab, w.compareTab, w.trainTab, lab.New(), w.modelsTab, w.newGalleryTab()}
}

func (w *Window) newGenerateTab() *generate.Tab {
	return generate.New(generate.Dependencies{
		Window:      w.Window,
		Config:      w.config,
		Prefs:       w.prefs,
		ActiveModel: w.activeModel,
		Scheduler:   w.scheduler,
		Notifier:    w.notifier,
		Navigator:   w,
		FileEvents:  w.fileEvents,
		Dialogs:     w.dialogs,
		FileManager: w.fileManager,
		Importer:    w.importer,
	})
}

func (w *Window) newModelsTab() *modelstab.Tab {
	return modelstab.New(modelstab.Dependencies{
		Window:      w.Window,
		Loader:      w.activeModel.Loader,
		ActiveModel: w.activeModel,
		Scheduler:   w.scheduler,
		Notifier:    w.notifier,
		Navigator:   w,
		Dialogs:     w.dialogs,
		FileManager: w.fileManager,
	})
}

func (w *Window) newCompareTab() *compare.Tab {
	callbacks := compare.GenerateTabCallbacks{
		Prompt: w.generateTab.Prompt,
		ImportResult: func(modelReference string, result gallery.GeneratedImage) {
			w.showTab(w.generateTab)
			w.generateTab.ImportResult(modelReference, result)
		},
	}
	return compare.New(compare.Dependencies{
		Window:      w.Window,
		Config:      w.config,
		Prefs:       w.prefs,
		ActiveModel: w.activeModel,
		Scheduler:   w.scheduler,
		Notifier:    w.notifier,
		FileEvents:  w.fileEvents,
		Dialogs:     w.dialogs,
	}, callbacks)
}

func (w *Window) newTrainTab() *train.Tab {
	generateWithLoRA := w.wrapWithShowTab(w.generateTab, w.generateTab.GenerateWithLoRA)
	compareLoRAStrengths := w.wrapWithShowTab(w.compareTab, w.compareTab.CompareLoRAStrengths)
	return train.New(train.Dependencies{
		Window:      w.Window,
		Config:      w.config,
		Prefs:       w.prefs,
		ActiveModel: w.activeModel,
		Scheduler:   w.scheduler,
		Notifier:    w.notifier,
		Dialogs:     w.dialogs,
		FileManager: w.fileManager,
	}, generateWithLoRA, compareLoRAStrengths)
}

func (w *Window) newGalleryTab() *gallerytab.Tab {
	return gallerytab.New(gallerytab.Dependencies{
		Window:      w.Window,
		Config:      w.config,
		Scheduler:   w.scheduler,
		Notifier:    w.notifier,
		Navigator:   w,
		FileEvents:  w.fileEvents,
		Dialogs:     w.dialogs,
		FileManager: w.fileManager,
		Importer:    w.importer,
	})
}
