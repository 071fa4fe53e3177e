package models

import (
	"errors"
	"os"

	"eddy/engine/fsutil"
	"eddy/models/discovery"
	"eddy/models/locator"
)

// ResolveItem identifies the item of any kind that has this path or installed name. A model takes precedence.
func (l Loader) ResolveItem(name string) (discovery.Item, error) {
	item, err := l.Locator().ResolveItem(discovery.Model, name)
	if wrongKindErr, ok := errors.AsType[locator.WrongKindError](err); ok {
		return wrongKindErr.Item, nil
	}
	return item, err
}

// MakeAbsoluteReference returns a reference to the model that does not depend on the working directory.
// An installed name that a local directory happens to share gives the path of the installed model.
func (l Loader) MakeAbsoluteReference(reference string) string {
	if _, err := os.Stat(reference); err != nil || reference == BuiltInModelName {
		return reference
	}
	if item, err := l.Locator().ResolveItem(discovery.Model, reference); err == nil {
		return item.Path
	}
	return fsutil.NewOSDirectory(reference).Name
}

// IsSameModel reports whether two references open the same file or directory.
func (l Loader) IsSameModel(first, second string) bool {
	firstItem, firstErr := l.Locator().ResolveItem(discovery.Model, first)
	secondItem, secondErr := l.Locator().ResolveItem(discovery.Model, second)
	return first == second || firstErr == nil && secondErr == nil && firstItem.Path == secondItem.Path
}
