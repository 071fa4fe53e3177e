package filematch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/appconfig"
	"eddy/engine/request"
	"eddy/models"
	"eddy/models/discovery"
)

// A usedPathStore maps "kind/name" to the paths that were used under that name, most recent first.
// The generation parameters of an image contain no paths.
type usedPathStore struct {
	appconfig.JSONStore[map[string][]string]
}

func openUsedPaths(loader models.Loader) usedPathStore {
	path := filepath.Join(loader.Config.Get().ConfigDirectory, "used.json")
	return usedPathStore{JSONStore: appconfig.JSONStore[map[string][]string](path)}
}

const maxPathsPerName = 8

// RecordUsedPaths stores the paths of the model that source refers to, and of the LoRAs and the VAE of req, under the
// names that the generation parameters have for them.
func RecordUsedPaths(loader models.Loader, source string, req request.Request) {
	if source != models.BuiltInModelName {
		recordUsedPath(loader, discovery.Model, source)
	}
	loras, _ := req.ListLoRAs()
	for _, lora := range loras {
		recordUsedPath(loader, discovery.LoRA, lora.Name)
	}
	if req.VAE != "" {
		recordUsedPath(loader, discovery.VAE, req.VAE)
	}
}

func recordUsedPath(loader models.Loader, kind discovery.Kind, reference string) {
	item, err := loader.Locator().ResolveItem(kind, reference)
	if err != nil {
		return
	}
	key := formatPathKey(kind, request.RedactPath(reference))
	if kind == discovery.Model {
		key = formatPathKey(kind, item.Name)
	}
	store := openUsedPaths(loader)
	if pathsByKey, _ := store.Load(); slices.Index(pathsByKey[key], item.Path) == 0 {
		return
	}
	_ = store.Update(func(pathsByKey *map[string][]string) { // an error must not fail the generation
		if *pathsByKey == nil {
			*pathsByKey = map[string][]string{}
		}
		(*pathsByKey)[key] = appconfig.PrependRecent((*pathsByKey)[key], item.Path, maxPathsPerName)
	})
}

// listExistingPaths returns the paths that were used under name and still exist.
func (s usedPathStore) listExistingPaths(kind discovery.Kind, name string) []string {
	return slices.DeleteFunc(s.listFormerPaths(kind, name), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// listFormerPaths returns the paths that were used under name, whether or not they still exist.
func (s usedPathStore) listFormerPaths(kind discovery.Kind, name string) []string {
	pathsByKey, _ := s.Load()
	return pathsByKey[formatPathKey(kind, name)]
}

// listAllPaths is listFormerPaths for all names.
func (s usedPathStore) listAllPaths(kind discovery.Kind) (allPaths []string) {
	pathsByKey, _ := s.Load()
	for key, paths := range pathsByKey {
		if strings.HasPrefix(key, formatPathKey(kind, "")) {
			allPaths = append(allPaths, paths...)
		}
	}
	return allPaths
}

func formatPathKey(kind discovery.Kind, name string) string { return string(kind) + "/" + name }
