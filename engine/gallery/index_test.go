package gallery

import (
	"fmt"
	"image"
	"os"
	"testing"
	"time"

	"eddy/engine/fsutil"
	"eddy/engine/request"
)

func TestQueryFiltersEntries(t *testing.T) {
	fixture := newGalleryFixture(t)
	fixture.writeImage("2020-03-02-090000-b.png", "flux", "A red Fox, in a cafe\u0301")
	fixture.writeImage("cells/2020-03-01-235959-a.PNG", "starter", "a red owl 狐")
	fixture.requireNoError(SetFavorite(fixture.writeImage("c.png", "starter", "snow"), true))
	comparison := Comparison{
		Labels:    []string{"w = 7"},
		FirstCell: GenerationParameters{Model: "sdxl", Request: request.DefaultRequest},
	}
	writeGrid := comparison.NewGridEncoder(image.NewGray(image.Rect(0, 0, 2, 2)))
	fixture.requireNoError(fsutil.WriteFileAtomic(fixture.JoinPath("2019-01-01-000000-s.png"), writeGrid))
	writeTruncated := fsutil.NewBytesWriteFunc([]byte("\x89PNG"))
	fixture.requireNoError(fsutil.WriteFileAtomic(fixture.JoinPath("2018-01-01-000000-corrupt.png"), writeTruncated))
	for _, ignoredPath := range []string{"._b.png", ".hidden/d.png", "e.txt"} {
		fixture.writeImage(ignoredPath, "flux", "red")
	}
	day := time.Date(2020, 3, 2, 0, 0, 0, 0, time.Local)
	previousDay := Query{CreatedFrom: day.AddDate(0, 0, -1), CreatedBefore: day}
	for query, expected := range map[Query]string{
		{}:                        "c b a s corrupt",
		{Text: " RED "}:           "b a",
		{Text: `"fox", red`}:      "b",
		{Text: "café"}:            "b",
		{Text: "狐"}:               "a",
		{Text: "red flux"}:        "b",
		{Text: "2020-03"}:         "b a",
		{Text: "987654"}:          "c b a",
		{Text: "comparison sdxl"}: "s",
		{Text: ".*"}:              "",
		{Model: "starter"}:        "c a",
		{FavoritesOnly: true}:     "c",
		{CreatedFrom: day}:        "c b",
		previousDay:               "a",
	} {
		if actual := joinNameSuffixes(query.FilterEntries(fixture.listEntries())); actual != expected {
			t.Errorf("%+v matches %q, expected %q", query, actual, expected)
		}
	}
}

func TestIndexTracksFileChangesAndRecoversFromCorruptCache(t *testing.T) {
	fixture := newGalleryFixture(t)
	index := newTestIndex()
	if listings := fixture.collectListings(index); len(listings) != 1 || len(listings[0].Entries) != 0 {
		t.Errorf("listings of a missing directory = %v, expected one empty listing", listings)
	}
	for i := range 60 {
		fixture.writeImage(fmt.Sprintf("2020-01-01-0000%02d-%d.png", i, i), "starter", "owl")
	}
	listings := fixture.collectListings(index)
	first := listings[0]
	last := listings[len(listings)-1]
	if first.UnindexedCount != 60 || joinNameSuffixes(first.Entries[:2]) != "59 58" || last.UnindexedCount != 0 {
		t.Errorf("UnindexedCount = %d, then %d, expected 60 sorted entries, then 0",
			first.UnindexedCount, last.UnindexedCount)
	}
	if listings := fixture.collectListings(index); listings != nil {
		t.Error("notify was called for an unchanged directory")
	}
	owlQuery := Query{Text: "owl"}
	listings = fixture.collectListings(newTestIndex())
	if len(listings) != 1 || len(owlQuery.FilterEntries(listings[0].Entries)) != 60 {
		t.Error("the cache file was not used")
	}
	fixture.writeImage("2020-01-01-000007-7.png", "starter", "a heron")
	matches := Query{Text: "heron"}.FilterEntries(fixture.collectListings(index)[0].Entries)
	if actual := joinNameSuffixes(matches); actual != "7" {
		t.Errorf("matches after an overwrite = %q, expected 7", actual)
	}
	fixture.requireNoError(os.Remove(fixture.JoinPath("2020-01-01-000059-59.png")))
	if entries := fixture.collectListings(index)[0].Entries; len(entries) != 59 {
		t.Errorf("%d entries after a removal, expected 59", len(entries))
	}
	fixture.requireNoError(os.Truncate(index.resolveCachePath(), 900))
	if matches := owlQuery.FilterEntries(fixture.listEntries()); len(matches) != 58 {
		t.Errorf("%d matches with a corrupt cache file, expected 58", len(matches))
	}
}
