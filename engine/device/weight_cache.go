package device

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"eddy/engine/fsutil"
	"eddy/engine/storage"
)

// maxWriteDuration is the age above which a temporary file is assumed to be from a killed process.
const maxWriteDuration = time.Hour

func getWeightCacheDirectory() string {
	return fsutil.NewOSDirectory(filepath.Join(storage.GetCacheDirectory(), "weights")).Name
}

// referenceCounts counts the session specs that use each cache file. A referenced file is never evicted. Otherwise the
// networks of a model that is larger than the budget would evict each other's files at every start.
var referenceCounts = referenceCounter{countsByPath: map[string]int{}}

type referenceCounter struct {
	mutex        sync.Mutex
	countsByPath map[string]int
}

func (c *referenceCounter) addReference(path string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.countsByPath[path]++
}

func (c *referenceCounter) removeReferences(paths ...string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, path := range paths {
		c.countsByPath[path]--
		if c.countsByPath[path] == 0 {
			delete(c.countsByPath, path)
		}
	}
}

func (c *referenceCounter) isReferenced(path string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.countsByPath[path] > 0
}

// storeCacheFile writes path unless it exists with this size. If the write fails, it empties the cache and retries,
// since the disk may be full before the budget is reached. The retry checks for the file again: Windows does not
// replace a file that another process has just written and mapped.
func storeCacheFile(path string, size int64, writeContent fsutil.WriteFunc) error {
	var err error
	for _, budgetBytes := range []int64{storage.GetCacheBudgetBytes() - size, 0} {
		if info, errStat := os.Stat(path); errStat == nil && info.Size() == size {
			_ = os.Chtimes(path, time.Now(), time.Now()) // only the order of eviction depends on this
			return nil
		}
		evictCacheFiles(filepath.Dir(path), budgetBytes)
		err = fsutil.WriteFileAtomic(path, writeContent)
		if !errors.Is(err, fsutil.ErrUnwritable) {
			break
		}
	}
	return err
}

// evictCacheFiles deletes stale temporary files, and the least recently used files until the others fit in budgetBytes.
// A session that has mapped a file is safe: Unix retains its contents, and Windows does not delete it.
func evictCacheFiles(directory string, budgetBytes int64) {
	remainingBytes := budgetBytes
	var evictable []fs.FileInfo
	for _, info := range fsutil.ListByModTime(directory) {
		isBeingWritten := isTemporaryFile(info) && time.Since(info.ModTime()) < maxWriteDuration
		if isBeingWritten || referenceCounts.isReferenced(filepath.Join(directory, info.Name())) {
			remainingBytes -= info.Size()
		} else {
			evictable = append(evictable, info)
		}
	}
	for _, info := range evictable {
		remainingBytes -= info.Size()
		if remainingBytes < 0 || isTemporaryFile(info) {
			os.Remove(filepath.Join(directory, info.Name()))
		}
	}
}

func isTemporaryFile(info fs.FileInfo) bool { return filepath.Ext(info.Name()) == ".tmp" }
