package ortlibrary

import (
	"context"
	"os"
	"os/exec"
	"time"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/storage"
)

const capabilityCacheName = "compute-capability.json"

// A capabilityCacheEntry is a stored result of queryComputeCapability.
type capabilityCacheEntry struct {
	Key        string  `json:"key"`
	Capability float64 `json:"capability"`
}

// loadComputeCapability is queryComputeCapability through the disk cache, since nvidia-smi can take seconds to wake a
// GPU. An entry expires with a driver update, and at midnight in case the GPU was replaced.
func loadComputeCapability() float64 {
	path, err := exec.LookPath("nvidia-smi")
	if err != nil {
		return 0
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	key := filehash.ComputeCacheKey(path, info.Size(), info.ModTime().UnixNano(), time.Now().Format(time.DateOnly))
	directory := fsutil.NewOSDirectory(storage.GetCacheDirectory())
	var entry capabilityCacheEntry
	if err := directory.ReadJSON(capabilityCacheName, &entry); err == nil && entry.Key == key {
		return entry.Capability
	}
	entry = capabilityCacheEntry{Key: key, Capability: queryComputeCapability(context.Background())}
	if directory.Exists() { // a command that is then rejected must create no directory
		// If the write fails, the next process runs the query again.
		_ = fsutil.WriteFileAtomic(directory.JoinPath(capabilityCacheName), fsutil.NewJSONWriteFunc(entry))
	}
	return entry.Capability
}
