// Package models lists the supported families, resolves the name of a model, and dispatches to its family's loader.
package models

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/models/checkpoint"
	"eddy/models/contenthash"
	"eddy/models/diffusers"
	"eddy/models/discovery"
	"eddy/models/family"
	"eddy/models/hub"
	"eddy/models/locator"
)

// BuiltInModelName is the name of the model embedded in the executable, which is the default model.
const BuiltInModelName = "starter"

// A Loader loads models by name, path or Hugging Face reference. The zero value loads only by path.
type Loader struct {
	BuiltInFS fs.FS // nil in a build without the built-in model
	Config    *appconfig.Provider
	Hub       hub.Client
}

// NewLoader returns a Loader for config and the Hugging Face variables of the environment.
func NewLoader(builtInFS fs.FS, config appconfig.Config) Loader {
	return Loader{BuiltInFS: builtInFS, Config: appconfig.NewProvider(config), Hub: hub.NewClientFromEnvironment()}
}

// Locator returns the Locator that finds, identifies and downloads the files of Families.
func (l Loader) Locator() locator.Locator {
	scanner := discovery.NewScanner(Families.ListSignatures(), l.getScannerDirectories)
	return locator.New(scanner, l.Hub, Families.ReadLayout)
}

func (l Loader) getScannerDirectories() discovery.Directories {
	if l.Config == nil {
		return discovery.Directories{}
	}
	config := l.Config.Get()
	return discovery.Directories{
		Models:   config.ModelsDirectory,
		HubCache: l.Hub.ResolveCacheDirectory(),
		Config:   config.ConfigDirectory,
		Cache:    config.CacheDirectory,
	}
}

var errNotDownloaded = errors.New("is not downloaded")

// LoadModel validates the model with this name, path or OWNER/REPO, and prepares it for dev. Weights are read at the
// first run. It downloads the files that the Hugging Face cache lacks, and reports progress to onStatus.
func (l Loader) LoadModel(
	ctx context.Context, name string, dev *device.Device, onStatus func(string),
) (engine.Model, error) {
	model, err := l.LoadModelOffline(name, dev)
	if !errors.Is(err, errNotDownloaded) {
		return model, err
	}
	path, downloadErr := l.Locator().PullWithStatus(ctx, name, onStatus)
	switch {
	case downloadErr == nil:
		return l.loadPath(path, dev)
	case errors.Is(err, fs.ErrNotExist): // err names the file that the cache lacks
		return nil, errors.Join(err, downloadErr)
	}
	return nil, downloadErr
}

// LoadModelOffline is like LoadModel, but never downloads.
func (l Loader) LoadModelOffline(name string, dev *device.Device) (engine.Model, error) {
	if l.Locator().IsHubReference(name) {
		return l.loadCached(name, dev)
	}
	if name == BuiltInModelName {
		if l.BuiltInFS == nil {
			err := fmt.Errorf("this build has no %s inside; give a model with --model", BuiltInModelName)
			return nil, request.NewValidationError(err)
		}
		return l.loadDirectory(fsutil.Directory{FS: l.BuiltInFS, Name: BuiltInModelName}, BuiltInModelName, dev)
	}
	if filepath.Base(name) == diffusers.IndexFileName {
		name = filepath.Dir(name)
	}
	return l.loadPath(name, dev)
}

func (l Loader) loadCached(name string, dev *device.Device) (engine.Model, error) {
	path, ok := l.Locator().FindCachedPath(name)
	if !ok {
		return nil, fmt.Errorf("%s %w; generating with it fetches what is missing", name, errNotDownloaded)
	}
	model, err := l.loadPath(path, dev)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w in full: %w", name, errNotDownloaded, err)
	}
	return model, err
}

// loadPath loads the model at path, which may also be an installed name.
func (l Loader) loadPath(path string, dev *device.Device) (engine.Model, error) {
	item, err := l.Locator().ResolveItem(discovery.Model, path)
	_, hasFamilyFileFormat := Families.FindByExtension(item.Path)
	if err != nil && !hasFamilyFileFormat { // the loader of such a format has the more specific error
		return nil, err
	}
	return l.loadItem(item, dev)
}

func (l Loader) loadItem(item discovery.Item, dev *device.Device) (engine.Model, error) {
	if directory := fsutil.NewOSDirectory(item.Path); directory.HasEntry(diffusers.IndexFileName) {
		return l.loadDirectory(directory, item.Name, dev)
	}
	if modelFamily, ok := Families.FindByExtension(item.Path); ok {
		directory := fsutil.NewOSDirectory(filepath.Dir(item.Path))
		return modelFamily.LoadFile(directory, filepath.Base(item.Path), l.newFileOptions(item, dev))
	}
	return l.loadCheckpoint(item, "", dev)
}

func (l Loader) loadDirectory(directory fsutil.Directory, name string, dev *device.Device) (engine.Model, error) {
	modelFamily, err := Families.FindByPipeline(directory)
	if err != nil {
		return nil, err
	}
	return modelFamily.LoadDirectory(directory, family.LoadOptions{
		Name:          name,
		Device:        dev,
		Locator:       l.Locator(),
		ModelHasher:   contenthash.FileFormat.NewDirectoryHasher(directory, Families.ReadLayout),
		Directory:     directory,
		ComputeDigest: sync.OnceValues(func() (string, error) { return modelFamily.Layout.ComputeDigest(directory) }),
	})
}

// loadCheckpoint loads a single-file checkpoint. vaeName is the selected VAE, or "".
func (l Loader) loadCheckpoint(item discovery.Item, vaeName string, dev *device.Device) (engine.Model, error) {
	modelFamily, err := Families.FindByCheckpoint(item)
	if err != nil {
		return nil, err
	}
	file, err := checkpoint.Open(item.Path)
	if err != nil {
		return nil, err
	}
	options := l.newFileOptions(item, dev)
	options.VAE = vaeName
	return modelFamily.LoadCheckpoint(file, options)
}

func (l Loader) newFileOptions(item discovery.Item, dev *device.Device) family.LoadOptions {
	return family.LoadOptions{
		Name:        item.Name,
		Device:      dev,
		Locator:     l.Locator(),
		ModelHasher: contenthash.FileFormat.NewHasher(item.Path, Families.ReadLayout),
	}
}

// LoadModelWithVAE is like LoadModel with a selected VAE, so that a checkpoint needs no VAE of its own.
func (l Loader) LoadModelWithVAE(
	ctx context.Context, name, vaeName string, dev *device.Device, onStatus func(string),
) (engine.Model, error) {
	if vaeName == "" || name == BuiltInModelName {
		return l.LoadModel(ctx, name, dev, onStatus)
	}
	if err := l.EnsureDownloaded(ctx, name, onStatus); err != nil {
		return nil, err
	}
	item, err := l.Locator().ResolveItem(discovery.Model, name)
	if err != nil || !diffusers.IsTensorFile(item.Path) {
		return l.LoadModel(ctx, name, dev, onStatus)
	}
	if err := l.EnsureDownloaded(ctx, vaeName, onStatus); err != nil {
		return nil, err
	}
	return l.loadCheckpoint(item, vaeName, dev)
}

// EnsureDownloaded downloads the model, LoRA, VAE or embedding with this name, if it is a Hugging Face reference
// that is not cached yet.
func (l Loader) EnsureDownloaded(ctx context.Context, name string, onStatus func(string)) error {
	if !l.Locator().IsHubReference(name) {
		return nil
	}
	path, isCached := l.Locator().FindCachedPath(name)
	if isCached && !fsutil.NewOSDirectory(path).HasEntry(diffusers.IndexFileName) {
		return nil
	}
	if _, err := l.LoadModelOffline(name, device.NewCPU()); !errors.Is(err, errNotDownloaded) {
		return nil // any other error is reported when the item is loaded
	}
	_, err := l.Locator().PullWithStatus(ctx, name, onStatus)
	return err
}
