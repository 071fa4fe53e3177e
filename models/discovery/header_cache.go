package discovery

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"eddy/engine/fsutil"
)

const headerCacheFileName = "shelf.json"

// headerCacheVersion must be incremented when the file format or any rule of classifyTensors changes.
const headerCacheVersion = 10

// A headerCache stores the detection of each file, so that its header is read once. Exported fields are persisted.
type headerCache struct {
	Version     int
	FamilyNames []string                   // of the scanner that wrote the file, so that a new family invalidates it
	Files       map[string]cachedDetection // by path

	scanner Scanner
	mutex   sync.Mutex
	path    string // empty if the cache is not persisted
	isDirty bool
}

type cachedDetection struct {
	detection
	SizeBytes int64
	ModTime   int64 // in Unix nanoseconds
}

// headerCaches maps the path of a cache file to a func() *headerCache.
var headerCaches sync.Map

// loadHeaderCache returns the cache that all scanners share. It reads the file at the first call.
func (s Scanner) loadHeaderCache() *headerCache {
	directory := s.getDirectories().Cache
	if directory == "" {
		return &headerCache{scanner: s, Files: map[string]cachedDetection{}}
	}
	path := filepath.Join(directory, headerCacheFileName)
	readOnce := sync.OnceValue(func() *headerCache { return s.readHeaderCache(path) })
	load, _ := headerCaches.LoadOrStore(path, readOnce)
	return load.(func() *headerCache)()
}

// readHeaderCache returns an empty cache if the file at path is unreadable or stale.
func (s Scanner) readHeaderCache(path string) *headerCache {
	cache := &headerCache{scanner: s, path: path}
	err := fsutil.NewOSDirectory(filepath.Dir(path)).ReadJSON(filepath.Base(path), cache)
	familyNames := s.listFamilyNames()
	isCurrent := cache.Version == headerCacheVersion && slices.Equal(cache.FamilyNames, familyNames)
	if err != nil || !isCurrent || cache.Files == nil {
		cache.Version = headerCacheVersion
		cache.FamilyNames = familyNames
		cache.Files = map[string]cachedDetection{}
	}
	return cache
}

// classifyHeader is a headerClassifier. It caches no error, since an unmounted drive or a permission may be the cause.
func (c *headerCache) classifyHeader(path string, info os.FileInfo) (detection, error) {
	modTime := info.ModTime().UnixNano()
	c.mutex.Lock()
	cached, isCached := c.Files[path]
	c.mutex.Unlock()
	if isCached && cached.SizeBytes == info.Size() && cached.ModTime == modTime {
		return cached.detection, nil
	}
	detected, err := c.scanner.classifyHeader(path, info)
	if err != nil {
		return detected, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.Files[path] = cachedDetection{detection: detected, SizeBytes: info.Size(), ModTime: modTime}
	c.isDirty = true
	return detected, nil
}

// pruneDeletedFiles retains a missing file if its directory is missing too, as on an unmounted drive.
func (c *headerCache) pruneDeletedFiles() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.Files, func(path string, _ cachedDetection) bool {
		return !pathExists(path) && pathExists(filepath.Dir(path))
	})
}

// saveChanges ignores errors, which only make the next startup slower.
func (c *headerCache) saveChanges() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.isDirty || c.path == "" {
		return
	}
	encoded, _ := json.Marshal(c)
	_ = fsutil.WriteFileAtomic(c.path, fsutil.NewBytesWriteFunc(encoded))
	c.isDirty = false
}
