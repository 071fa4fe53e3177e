package device

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/storage"
)

const probeCacheVersion = 3

// A probeCacheEntry is the stored result of probeTarget for one device.
type probeCacheEntry struct {
	Version int          `json:"version"`
	Key     string       `json:"key"`
	Target  graph.Target `json:"target"`
}

// probedTargets holds the results of this process, by cache key.
var probedTargets sync.Map

// loadTarget returns the cached result of the probes, and runs them if the GPU, its driver or Eddy has changed.
func (d *Device) loadTarget(ctx context.Context) graph.Target {
	key := d.computeProbeCacheKey()
	if target, ok := probedTargets.Load(key); ok {
		return target.(graph.Target)
	}
	if target, ok := d.readCachedTarget(key); ok {
		return target
	}
	target, _ := d.refreshTarget(ctx)
	return target
}

// readCachedTarget treats a missing or damaged file as a cache miss.
func (d *Device) readCachedTarget(key string) (_ graph.Target, found bool) {
	var entry probeCacheEntry
	content, _ := os.ReadFile(d.getProbeCachePath())
	err := json.Unmarshal(content, &entry)
	return entry.Target, err == nil && entry.Version == probeCacheVersion && entry.Key == key
}

// refreshTarget runs the probes, and caches the target unless a probe was canceled or ran out of memory.
func (d *Device) refreshTarget(ctx context.Context) (graph.Target, []ProbeResult) {
	target, results := d.probeTarget(ctx)
	if ctx.Err() != nil || slices.ContainsFunc(results, ProbeResult.ranOutOfMemory) {
		return target, results
	}
	for _, result := range results {
		if result.Failure != nil {
			log.Printf("The %s does not use %s: %v", d.Name, result.Name, result.Failure)
		}
	}
	entry := probeCacheEntry{Version: probeCacheVersion, Key: d.computeProbeCacheKey(), Target: target}
	probedTargets.Store(entry.Key, target)
	content, _ := json.Marshal(entry)
	// If the write fails, the next process runs the probes again.
	_ = fsutil.WriteFileAtomic(d.getProbeCachePath(), fsutil.NewBytesWriteFunc(content))
	return target, results
}

func (r ProbeResult) ranOutOfMemory() bool {
	failure, ok := errors.AsType[runtimeError](r.Failure)
	return ok && failure.isCausedBySize()
}

func (d *Device) getProbeCachePath() string {
	fileName := fmt.Sprintf("%s-%d.json", d.provider.allocatorName, d.index)
	return filepath.Join(storage.GetCacheDirectory(), "devices", fileName)
}

// computeProbeCacheKey identifies the GPU, its driver, ONNX Runtime and this build of Eddy.
func (d *Device) computeProbeCacheKey() string {
	executable, _ := os.Executable()
	runtimeDirectory, _ := loadRuntime() // its name includes the version
	return filehash.ComputeCacheKey(d.Name, describeDrivers(), string(runtimeDirectory), fingerprintFile(executable))
}

// fingerprintFile changes when the file is replaced. It is "" for a missing file.
func fingerprintFile(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano())
}
