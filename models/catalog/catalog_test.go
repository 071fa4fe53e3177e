package catalog

import (
	"testing"

	"eddy/engine/device"
)

func TestCatalogLeadsWithTheBestModelThatFits(t *testing.T) {
	originalQuery := device.QuerySystemMemory
	t.Cleanup(func() { device.QuerySystemMemory = originalQuery })
	for systemBytes, expectedTitle := range map[uint64]string{16e9: "Z-Image", 4e9: "Stable Diffusion 1.5"} {
		device.QuerySystemMemory = func() uint64 { return systemBytes }
		entries := ListEntries()
		if entries[0].Title != expectedTitle || len(entries) != len(Entries) {
			t.Errorf("with %d bytes: %d entries, led by %s", systemBytes, len(entries), entries[0].Title)
		}
		if suggested, _ := SuggestModel(); suggested.Title != "Stable Diffusion 1.5" {
			t.Errorf("with %d bytes: the first model to download is %q", systemBytes, suggested.Title)
		}
	}
}
