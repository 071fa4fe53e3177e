package training

import (
	"eddy/engine/modelcache"
	"eddy/models"
)

// Dependencies are what a run needs from the program.
type Dependencies struct {
	LoadModel             modelcache.ModelLoader
	MakeAbsoluteReference func(reference string) string
	CacheDirectory        string // for dataset scans, latents, prompt encodings and untrained models
}

// NewDependencies returns Dependencies that load models with loadModel, and use the current directories of loader.
func NewDependencies(loader models.Loader, loadModel modelcache.ModelLoader) Dependencies {
	return Dependencies{
		LoadModel:             loadModel,
		MakeAbsoluteReference: loader.MakeAbsoluteReference,
		CacheDirectory:        loader.Config.Get().CacheDirectory,
	}
}
