package dataset

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
)

// numberSuffixPattern matches musubi-tuner's names for several references of one image, as in cat_0 or cat_0001.
var numberSuffixPattern = regexp.MustCompile(`^(.+)_(\d{1,4})$`)

// A ScannedDirectory is a Dataset with the absolute path of its root.
type ScannedDirectory struct {
	Dataset
	Root string
}

// formatPairKey returns the relative path of img, folded and without its extension.
func (d ScannedDirectory) formatPairKey(img Image) string {
	relativePath, _ := filepath.Rel(d.Root, img.Path)
	return foldName(trimExtension(filepath.ToSlash(relativePath)))
}

// PairReferences returns targets with the References of each image set, in the order of referenceDirectories. If an
// image has none, it is skipped and an error is returned. A reference has the relative path of its target, or only its
// base name if that is unique.
func PairReferences(targets ScannedDirectory, referenceDirectories []ScannedDirectory) (Dataset, error) {
	paired := Dataset{Images: slices.Clone(targets.Images), Skipped: slices.Clone(targets.Skipped)}
	indicesByKey := targets.indexByPairKey()
	for _, directory := range referenceDirectories {
		paired.Skipped = append(paired.Skipped, directory.Skipped...)
		references, unmatched := directory.matchReferences(indicesByKey)
		paired.Skipped = append(paired.Skipped, unmatched...)
		hasReference := make([]bool, len(paired.Images))
		for i, reference := range references {
			if i > 0 && compareReferences(references[i-1], reference) == 0 {
				const format = "%s and %s are references of the same image; remove one, or append _0 and _1"
				return Dataset{}, fmt.Errorf(format, references[i-1].Path, reference.Path)
			}
			for _, index := range indicesByKey[reference.targetKey] {
				paired.Images[index].References = append(paired.Images[index].References, reference.Image)
				hasReference[index] = true
			}
		}
		for index := range paired.Images {
			if !hasReference[index] {
				paired.Images[index].addWarning("it has no reference image in %s", directory.Root)
			}
		}
	}
	err := paired.skipUnpairedImages()
	return paired, err
}

// indexByPairKey maps each key that a reference may have to the indices of its targets, such as a.jpg and a.png.
func (d ScannedDirectory) indexByPairKey() map[string][]int {
	indicesByKey := map[string][]int{}
	for index, img := range d.Images {
		key := d.formatPairKey(img)
		indicesByKey[key] = append(indicesByKey[key], index)
	}
	keysByBaseName := map[string][]string{}
	for key := range indicesByKey {
		keysByBaseName[path.Base(key)] = append(keysByBaseName[path.Base(key)], key)
	}
	for baseName, keys := range keysByBaseName {
		if len(keys) == 1 {
			indicesByKey[baseName] = indicesByKey[keys[0]]
		}
	}
	return indicesByKey
}

// A matchedReference is a reference image with the key of its target.
type matchedReference struct {
	Image
	targetKey string
	number    int // from its name, or -1
}

func compareReferences(a, b matchedReference) int {
	if a.targetKey != b.targetKey {
		return cmp.Compare(a.targetKey, b.targetKey)
	}
	return cmp.Compare(a.number, b.number)
}

// matchReferences returns the images of d that have a target, sorted by target and number. An exact name has
// precedence, since a target's own name may end in a number.
func (d ScannedDirectory) matchReferences(
	targetIndicesByKey map[string][]int,
) (references []matchedReference, unmatched []SkippedEntry) {
	for _, img := range d.Images {
		reference := matchedReference{Image: img, targetKey: d.formatPairKey(img), number: -1}
		match := numberSuffixPattern.FindStringSubmatch(reference.targetKey)
		if match != nil && targetIndicesByKey[reference.targetKey] == nil {
			reference.targetKey = match[1]
			reference.number, _ = strconv.Atoi(match[2]) // the pattern allows only a few digits
		}
		if targetIndicesByKey[reference.targetKey] == nil {
			unmatched = append(unmatched, SkippedEntry{Path: img.Path, Reason: "no image of the dataset has its name"})
			continue
		}
		references = append(references, reference)
	}
	slices.SortStableFunc(references, compareReferences)
	return references, unmatched
}

// skipUnpairedImages moves each image without references to Skipped, and returns an error if there is one.
func (d *Dataset) skipUnpairedImages() error {
	isUnpaired := func(img Image) bool { return len(img.References) == 0 }
	var unpaired []SkippedEntry
	for _, img := range d.Images {
		if isUnpaired(img) {
			unpaired = append(unpaired, SkippedEntry{Path: img.Path, Reason: "it has no reference image"})
		}
	}
	if len(unpaired) == 0 {
		return nil
	}
	d.Images = slices.DeleteFunc(d.Images, isUnpaired)
	d.Skipped = append(d.Skipped, unpaired...)
	const format = "there is no reference image for %s, such as %s; add one of the same name for each, or remove them"
	return fmt.Errorf(format, english.Plural(len(unpaired), "image", ""), unpaired[0].Path)
}
