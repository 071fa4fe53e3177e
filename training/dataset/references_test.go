package dataset

import (
	"path/filepath"
	"strings"
	"testing"
)

// newScannedDirectory lists the images of relativePaths, which are separated by spaces.
func newScannedDirectory(root, relativePaths string) ScannedDirectory {
	directory := ScannedDirectory{Root: root}
	for relativePath := range strings.FieldsSeq(relativePaths) {
		directory.Images = append(directory.Images, Image{Path: filepath.Join(root, relativePath)})
	}
	return directory
}

func TestPairReferences(t *testing.T) {
	for _, testCase := range []struct {
		name, targets string
		references    []string
		expected      string // the references of each target, or a part of the error
		skippedCount  int
	}{
		{
			name:       "ai-toolkit's directories",
			targets:    "a.jpg b.jpg",
			references: []string{"A.png b.png", "a.webp"},
			expected:   "A.png a.webp; b.png",
		},
		{
			name:         "musubi-tuner's numbers",
			targets:      "a.jpg b.jpg",
			references:   []string{"a_10.png a_2.png b_0000.png b_0001.png c_0.png"},
			expected:     "a_2.png a_10.png; b_0000.png b_0001.png",
			skippedCount: 1,
		},
		{
			name:       "a target with a number",
			targets:    "a.jpg a_1.jpg",
			references: []string{"a_0.png a_1.png"},
			expected:   "a_0.png; a_1.png",
		},
		{
			name:       "subdirectories",
			targets:    "x/a.jpg y/a.jpg y/b.jpg",
			references: []string{"y/a.gif x/a.png b.png"},
			expected:   "a.png; a.gif; b.png",
		},
		{
			name:       "an ambiguous base name",
			targets:    "x/a.jpg y/a.jpg",
			references: []string{"a.png"},
			expected:   "no reference image for 2 images",
		},
		{
			name:       "two files of one name",
			targets:    "a.jpg",
			references: []string{"a.png a.webp"},
			expected:   "are references of the same image",
		},
	} {
		var directories []ScannedDirectory
		for _, relativePaths := range testCase.references {
			directories = append(directories, newScannedDirectory("before", relativePaths))
		}
		paired, err := PairReferences(newScannedDirectory("after", testCase.targets), directories)
		if err != nil {
			if !strings.Contains(err.Error(), testCase.expected) {
				t.Errorf("%s: error = %v, expected %q", testCase.name, err, testCase.expected)
			}
			continue
		}
		actual := formatReferenceNames(paired)
		if actual != testCase.expected || len(paired.Skipped) != testCase.skippedCount {
			t.Errorf("%s: references = %q, skipped = %v", testCase.name, actual, paired.Skipped)
		}
	}
}

func TestPairReferencesReportsEachMissingReference(t *testing.T) {
	directories := []ScannedDirectory{
		newScannedDirectory("first", "a.png"),
		newScannedDirectory("second", "a.png b.png"),
	}
	paired, err := PairReferences(newScannedDirectory("after", "a.jpg b.jpg c.jpg d.jpg"), directories)
	if err == nil || len(paired.Images) != 2 || len(paired.Skipped) != 2 {
		t.Fatalf("error = %v, dataset = %+v, expected c and d to be skipped", err, paired)
	}
	if paired.Images[0].Warning != "" || !strings.Contains(paired.Images[1].Warning, "no reference image in first") {
		t.Errorf("images = %+v, expected a warning for b only", paired.Images)
	}
}

func formatReferenceNames(paired Dataset) string {
	var groups []string
	for _, img := range paired.Images {
		var names []string
		for _, reference := range img.References {
			names = append(names, filepath.Base(reference.Path))
		}
		groups = append(groups, strings.Join(names, " "))
	}
	return strings.Join(groups, "; ")
}
