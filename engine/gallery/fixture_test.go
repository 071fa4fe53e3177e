package gallery

import (
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/appconfig/configtest"
	"eddy/engine/fsutil"
	"eddy/engine/request"
)

// A galleryFixture is a temporary output directory.
type galleryFixture struct {
	*testing.T
	fsutil.Directory
}

func newGalleryFixture(t *testing.T) galleryFixture {
	configtest.SetHome(t, t.TempDir())
	return galleryFixture{T: t, Directory: fsutil.NewOSDirectory(appconfig.LoadConfig().OutputDirectory)}
}

func (f galleryFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// writeImage writes a 33×20 image of one color, and returns its path.
func (f galleryFixture) writeImage(relativePath, model, prompt string) string {
	req := request.DefaultRequest
	req.Prompt = prompt
	req.Seed = 987654
	pixels := imaging.New(33, 20, color.NRGBA{R: 200, G: 90, B: 30, A: 255})
	path := f.JoinPath(relativePath)
	f.requireNoError(fsutil.WriteFileAtomic(path, GeneratedImage{Model: model, Request: req, Image: pixels}.EncodePNG))
	return path
}

func (f galleryFixture) readContent(path string) []byte {
	content, err := os.ReadFile(path)
	f.requireNoError(err)
	return content
}

func (f galleryFixture) collectListings(index *Index) (listings []Listing) {
	index.UpdateEntries(f.Context(), func(listing Listing) { listings = append(listings, listing) })
	return listings
}

// listEntries returns the final listing of a new Index.
func (f galleryFixture) listEntries() []*Entry {
	listings := f.collectListings(newTestIndex())
	return listings[len(listings)-1].Entries
}

// joinNameSuffixes returns the part of each base name that follows its last hyphen.
func joinNameSuffixes(entries []*Entry) string {
	var suffixes []string
	for _, entry := range entries {
		baseName := strings.TrimSuffix(filepath.Base(entry.Path), filepath.Ext(entry.Path))
		suffixes = append(suffixes, baseName[strings.LastIndex(baseName, "-")+1:])
	}
	return strings.Join(suffixes, " ")
}

func newTestIndex() *Index {
	config := appconfig.LoadConfig()
	return &Index{Directory: config.OutputDirectory, CacheDirectory: config.CacheDirectory}
}
