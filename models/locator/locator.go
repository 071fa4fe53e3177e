// Package locator resolves a path, an installed name or a Hugging Face reference to a local file.
package locator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"eddy/models/diffusers"
	"eddy/models/discovery"
	"eddy/models/download"
	"eddy/models/hub"
)

// A Locator resolves paths, installed names and Hugging Face references to local files.
type Locator struct {
	download.Client
}

// New returns a Locator that identifies files with scanner, downloads them with hubClient, and selects a pipeline's
// files with readLayout.
func New(scanner discovery.Scanner, hubClient hub.Client, readLayout diffusers.LayoutReader) Locator {
	return Locator{Scanner: scanner, Hub: hubClient, ReadLayout: readLayout}
}

// A WrongKindError reports that Item was provided where an item of ExpectedKind is required.
type WrongKindError struct {
	Item         discovery.Item
	ExpectedKind discovery.Kind
}

func (e WrongKindError) Error() string {
	hint := map[discovery.Kind]string{
		discovery.Model:     "give it as the model (--model)",
		discovery.LoRA:      "choose a model, and give this as its LoRA (--lora)",
		discovery.VAE:       "choose a model, and give this as its VAE (--vae)",
		discovery.Embedding: "add its directory with `eddy models add`, and write its name in the prompt",
	}[e.Item.Kind]
	expectedKind := e.ExpectedKind.FormatWithArticle()
	hint = cmp.Or(hint, "choose "+expectedKind)
	return fmt.Sprintf("%s is %s, not %s; %s", e.Item.Path, e.Item.DescribeKind(), expectedKind, hint)
}

// ResolveItem takes a path or an installed name. A directory or an unrelated file that only happens to have the name
// does not hide the installed item, nor the error about it.
func (l Locator) ResolveItem(kind discovery.Kind, name string) (discovery.Item, error) {
	info, statErr := os.Stat(name)
	_, isReference := hub.ParseReference(name) // on Windows the colon in a URL makes it a non-local path
	mayBeName := isReference || filepath.IsLocal(name) && !strings.HasPrefix(name, ".")
	if statErr != nil && mayBeName {
		return l.findInstalledItem(kind, name)
	}
	item, err := l.IdentifyItem(name)
	if err == nil && item.Kind != kind {
		err = WrongKindError{Item: item, ExpectedKind: kind}
	}
	if err == nil || !mayBeName || !info.IsDir() && discovery.HasWeightsExtension(name) {
		return item, err
	}
	installedItem, installedErr := l.findInstalledItem(kind, name)
	if installedErr == nil || item.Kind == "" && !errors.Is(installedErr, discovery.ErrNotFound) {
		return installedItem, installedErr
	}
	return item, err
}

func (l Locator) findInstalledItem(kind discovery.Kind, name string) (discovery.Item, error) {
	path, err := l.FindPath(kind, name)
	if kindErr, ok := errors.AsType[discovery.KindError](err); ok {
		err = WrongKindError{Item: kindErr.Item, ExpectedKind: kind}
	}
	if errors.Is(err, discovery.ErrNotFound) && !l.IsHubReference(name) {
		err = fmt.Errorf("there is no such file or directory as %s, and %w", name, err)
	}
	if err != nil {
		return discovery.Item{}, err
	}
	return l.IdentifyItem(path)
}
