package models

import "testing"

func TestEachLatentFamilyDefinesALatentFormat(t *testing.T) {
	for _, family := range Families {
		if family.LatentFamily != "" && Families.FindByName(family.LatentFamily).LatentFormat == nil {
			t.Errorf("%s uses the latents of %q, which has no LatentFormat", family.Name, family.LatentFamily)
		}
	}
}
