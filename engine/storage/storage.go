// Package storage holds the directories of the stores that exist once per process: the caches of file digests,
// converted weights, probe results and system fonts, and the init images. Every weights file, network and request
// reaches one of them. Other code receives its directories as arguments.
package storage

import "eddy/engine/appconfig"

var provider = appconfig.NewProvider(appconfig.NewDefaultConfig(""))

// Configure replaces the platform's default directories with those of config. Call it at startup, and after the
// preferences change.
func Configure(config appconfig.Config) { provider.Set(config) }

// GetCacheDirectory returns the directory for files that can be regenerated.
func GetCacheDirectory() string { return provider.Get().CacheDirectory }

// GetCacheBudgetBytes returns the size limit of the converted weights.
func GetCacheBudgetBytes() int64 { return provider.Get().CacheBudgetBytes }

// GetInitImageDirectory returns the directory for init images and inpaint masks.
func GetInitImageDirectory() string { return provider.Get().InitImageDirectory }
