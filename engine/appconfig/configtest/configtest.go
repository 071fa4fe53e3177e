// Package configtest gives a test its own configuration.
package configtest

import (
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/storage"
)

// SetHome sets EDDY_HOME to directory until the test ends.
func SetHome(t testing.TB, directory string) { SetVariable(t, "EDDY_HOME", directory) }

// SetVariable sets an environment variable until the test ends, and configures the process as an entry point would.
func SetVariable(t testing.TB, name, value string) {
	t.Cleanup(configureStorage) // runs after Setenv's cleanup
	t.Setenv(name, value)
	configureStorage()
}

func configureStorage() { storage.Configure(appconfig.LoadConfig()) }
