package appconfig

import "sync/atomic"

// A Provider holds the current Config for objects that outlive a change of the preferences. It is safe for concurrent
// use.
type Provider struct{ currentConfig atomic.Pointer[Config] }

// NewProvider returns a Provider that holds config.
func NewProvider(config Config) *Provider {
	provider := &Provider{}
	provider.Set(config)
	return provider
}

// Get returns the current Config, without I/O.
func (p *Provider) Get() Config { return *p.currentConfig.Load() }

// Set replaces the Config.
func (p *Provider) Set(config Config) { p.currentConfig.Store(&config) }
