package discovery

import (
	"testing"

	"eddy/engine/appconfig"
	"eddy/models/discovery/discoverytest"
)

func TestLoRAIsFoundByAliasUnlessFileNameShadowsIt(t *testing.T) {
	discoverytest.SetTempHome(t)
	installLoRA := func(name, alias string) string {
		content := discoverytest.EncodeSafetensors(discoverytest.LoRAShapes, "ss_output_name", alias)
		return discoverytest.WriteFile(t, appconfig.LoadConfig().ModelsDirectory, name+".safetensors", content)
	}
	renamedPath := installLoRA("12345", "Charcoal")
	shadowingPath := installLoRA("pastel", "last")
	installLoRA("67890", "pastel")
	installLoRA("epoch-2", "last")
	for name, expected := range map[string]string{"charcoal": renamedPath, "pastel": shadowingPath} {
		if actual, err := DefaultScanner.FindPath(LoRA, name); err != nil || !isSameFile(actual, expected) {
			t.Errorf("FindPath(%q) = %q, %v; expected %q", name, actual, err, expected)
		}
	}
	_, err := DefaultScanner.FindPath(LoRA, "last")
	assertErrorContains(t, err, "2 LoRAs", "pastel", "epoch-2")
}
