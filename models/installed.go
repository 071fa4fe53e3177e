package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize/english"

	"eddy/engine/device"
	"eddy/engine/fsutil"
	"eddy/engine/weights"
	"eddy/models/catalog"
	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/hub"
)

// An InstalledItem is a local model or component, with the reason why it is unusable, if any.
type InstalledItem struct {
	discovery.Item
	catalog.MemoryEstimate                 // set for a model by InspectModel
	CompatibleFamilies     []string        `json:"for,omitempty"`     // the candidate families of a VAE
	ErrorMessage           string          `json:"problem,omitempty"` // why it cannot be used
	IsPartialDownload      bool            `json:"partial,omitempty"` // an interrupted download
	ComponentDownloads     []catalog.Entry `json:"offers,omitempty"`  // the components that a checkpoint lacks

	ExtraPathsFile string `json:"listed_in,omitempty"` // the extra_model_paths.yaml that lists its directory
}

// ListInstalled returns the built-in model, every discovered item, and the errors of the directories that could not
// be scanned. It loads no model.
func (l Loader) ListInstalled(ctx context.Context) (items []InstalledItem, scanErrors []error) {
	if l.BuiltInFS != nil {
		items = append(items, InstalledItem{
			Name:      BuiltInModelName,
			Kind:      discovery.Model,
			Family:    l.Locator().IdentifyPipeline(fsutil.Directory{FS: l.BuiltInFS, Name: BuiltInModelName}),
			SizeBytes: discovery.SumFileSizes(l.BuiltInFS, "*/*"),
		})
	}
	entries, scanErrors := l.Locator().ListEntries(ctx)
	for _, entry := range entries {
		if entry.Name == BuiltInModelName {
			entry.Name = entry.Path
		}
		installed := l.NewInstalledItem(entry.Item, entry.Err)
		installed.ExtraPathsFile = entry.ExtraPathsFile()
		items = append(items, installed)
	}
	return items, scanErrors
}

// NewInstalledItem converts the results of IdentifyItem to an InstalledItem.
func (l Loader) NewInstalledItem(item discovery.Item, itemErr error) InstalledItem {
	installed := InstalledItem{Item: item}
	if item.Kind == discovery.VAE || item.Kind == discovery.TextEncoder {
		component, err := l.Locator().OpenComponent(item.Path)
		if errors.Is(err, weights.ErrQuantization) { // a directory is identified by its config alone
			itemErr = cmp.Or(itemErr, err)
		}
		if item.Kind == discovery.VAE {
			installed.CompatibleFamilies = component.ListCompatibleFamilies()
		}
	}
	if itemErr == nil {
		itemErr = discovery.CheckSupported(item)
	}
	return installed.withError(itemErr)
}

// SupportedKinds lists the kinds of item that Eddy can use.
var SupportedKinds = []discovery.Kind{
	discovery.Model,
	discovery.LoRA,
	discovery.VAE,
	discovery.Embedding,
	discovery.TextEncoder,
}

func isInDirectory(path, directory string) bool {
	relativePath, err := filepath.Rel(directory, path)
	return err == nil && filepath.IsLocal(relativePath)
}

// FormatItemCounts counts the items in directory and its extra paths: "2 models, 1 VAE".
func FormatItemCounts(items []InstalledItem, directory string) string {
	counts := map[discovery.Kind]int{}
	for _, item := range items {
		if isInDirectory(item.Path, directory) || isInDirectory(item.ExtraPathsFile, directory) {
			counts[item.Kind]++
		}
	}
	var phrases []string
	for _, kind := range SupportedKinds {
		if counts[kind] > 0 {
			phrases = append(phrases, english.Plural(counts[kind], kind.DisplayName(), kind.DisplayName()+"s"))
		}
	}
	return cmp.Or(strings.Join(phrases, ", "), "nothing yet")
}

// withError returns a copy that records itemErr, with the item's path replaced by its name.
func (i InstalledItem) withError(itemErr error) InstalledItem {
	if missing, ok := errors.AsType[components.MissingComponentsError](itemErr); ok {
		i.ComponentDownloads = missing.Downloads
		itemErr = fmt.Errorf("%s %s", i.Name, missing.DescribeMissing())
	}
	if itemErr != nil {
		i.ErrorMessage = strings.ReplaceAll(itemErr.Error(), cmp.Or(i.Path, i.Name), i.Name)
	}
	return i
}

// IsInspected reports false for a model that has not been passed to InspectModel.
func (i InstalledItem) IsInspected() bool {
	return i.Kind != discovery.Model || i.MemoryBytes > 0 || i.ErrorMessage != ""
}

// InspectModel reads a model's headers and configs, but no weights, and records its memory estimate or load error.
func (l Loader) InspectModel(installed InstalledItem) InstalledItem {
	if installed.IsInspected() {
		return installed
	}
	model, err := l.LoadModelOffline(cmp.Or(installed.Path, installed.Name), device.NewCPU())
	if _, isCached := hub.ResolveRepoName(installed.Path); isCached && errors.Is(err, fs.ErrNotExist) {
		installed.IsPartialDownload = true
		err = errors.New("it is partially downloaded; pull it to complete the download")
	}
	if err == nil {
		defer model.Close()
		installed.MemoryEstimate, err = catalog.EstimateModelMemory(model)
	}
	return installed.withError(err)
}

// FormatFamily returns the family, followed by the LoRA type if any. For a VAE it returns the compatible families.
func (i InstalledItem) FormatFamily() string {
	return cmp.Or(strings.Join(i.CompatibleFamilies, " or "), strings.TrimSpace(i.Family+" "+i.LoRAType))
}

// IsDownloaded reports whether entry is cached, by size only. Loading the model downloads any file that it still lacks.
func (l Loader) IsDownloaded(entry catalog.Entry) bool {
	path, ok := l.Locator().FindCachedPath(entry.Name)
	if !ok {
		return false
	}
	item, err := l.Locator().IdentifyItem(path)
	return err == nil && item.SizeBytes > entry.DownloadBytes/100*99
}
