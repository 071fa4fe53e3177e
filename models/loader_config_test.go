package models

import (
	"errors"
	"testing"

	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
)

func TestExistingLocatorFollowsReplacedConfig(t *testing.T) {
	discoverytest.SetTempHome(t)
	loader := newTestLoader()
	locator := loader.Locator()
	config := loader.Config.Get()
	config.ModelsDirectory = t.TempDir()
	expected := discoverytest.WriteSafetensors(t, config.ModelsDirectory, "ink.safetensors", discoverytest.LoRAShapes)
	if _, err := locator.FindPath(discovery.LoRA, "ink"); !errors.Is(err, discovery.ErrNotFound) {
		t.Errorf("before the change: error = %v, expected ErrNotFound", err)
	}
	loader.Config.Set(config)
	if actual, err := locator.FindPath(discovery.LoRA, "ink"); actual != expected {
		t.Errorf("after the change: path = %q, error = %v; expected %s", actual, err, expected)
	}
}
