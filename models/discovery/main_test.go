package discovery_test

import (
	"testing"

	"eddy/engine/appconfig"
	"eddy/models"
	"eddy/models/discovery"
	"eddy/models/hub"
)

func TestMain(m *testing.M) {
	discovery.DefaultScanner = discovery.NewScanner(models.Families.ListSignatures(), loadDirectories)
	m.Run()
}

// loadDirectories returns the directories of the running test's environment.
func loadDirectories() discovery.Directories {
	config := appconfig.LoadConfig()
	return discovery.Directories{
		Models:   config.ModelsDirectory,
		HubCache: hub.NewClientFromEnvironment().ResolveCacheDirectory(),
		Config:   config.ConfigDirectory,
		Cache:    config.CacheDirectory,
	}
}
