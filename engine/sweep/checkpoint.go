package sweep

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/request"
)

const (
	checkpointVersion     = 1
	checkpointLifetime    = 14 * 24 * time.Hour // since its last cell was saved
	checkpointPermissions = 0o700
	checkpointStateName   = "state.json"
)

// A Checkpoint holds the finished cells and the random seed of a sweep until its image grid is saved, so that an
// interrupted sweep can resume. It is stored in the cache, is readable only by the user, and contains no prompt.
type Checkpoint struct {
	directory string
	lock      *flock.Flock
	state     checkpointState

	createdCacheDirectory string // empty if the cache directory existed before
}

type checkpointState struct {
	Seed uint64 `json:"seed"`
}

// OpenCheckpoint returns the checkpoint that an interrupted run of s left, or a new one. Concurrent runs of one sweep
// get separate checkpoints, and so separate random seeds.
func OpenCheckpoint(cacheDirectory string, s Sweep) (*Checkpoint, error) {
	root := filepath.Join(cacheDirectory, "sweeps")
	hasCreatedCache := !fsutil.NewOSDirectory(cacheDirectory).Exists()
	if err := os.MkdirAll(cacheDirectory, 0o777); err != nil {
		return nil, err
	}
	removeExpiredCheckpoints(root)
	namePrefix := fmt.Sprintf("v%d-%s", checkpointVersion, s.computeCacheKey())
	checkpoint, err := lockUnusedCheckpoint(filepath.Join(root, namePrefix))
	if err != nil {
		return nil, err
	}
	if hasCreatedCache {
		checkpoint.createdCacheDirectory = cacheDirectory
	}
	if err := checkpoint.loadOrCreateState(); err != nil {
		return nil, errors.Join(err, checkpoint.Remove())
	}
	return checkpoint, nil
}

func (s Sweep) computeCacheKey() string {
	values := []any{s.Model, s.SettingValues, len(s.RowAxes)}
	for _, axis := range s.listAxes() {
		values = append(values, axis.Key, axis.Values)
	}
	return filehash.ComputeCacheKey(values...)
}

func removeExpiredCheckpoints(root string) {
	entries, _ := os.ReadDir(root) // root may not exist yet
	for _, entry := range entries {
		if fileInfo, err := entry.Info(); err == nil && time.Since(fileInfo.ModTime()) > checkpointLifetime {
			_ = os.RemoveAll(filepath.Join(root, entry.Name())) // the next sweep retries
		}
	}
}

// lockUnusedCheckpoint locks the first of the directories prefix-1, prefix-2 and so on that no other process uses.
func lockUnusedCheckpoint(prefix string) (*Checkpoint, error) {
	for number := 1; ; number++ {
		directory := fmt.Sprintf("%s-%d", prefix, number)
		if err := os.MkdirAll(directory, checkpointPermissions); err != nil {
			return nil, err
		}
		lock := flock.New(filepath.Join(directory, "eddy.lock"))
		isLocked, err := lock.TryLock()
		if err != nil {
			return nil, err
		}
		if isLocked {
			return &Checkpoint{directory: directory, lock: lock}, nil
		}
	}
}

func (c *Checkpoint) loadOrCreateState() error {
	if fsutil.NewOSDirectory(c.directory).ReadJSON(checkpointStateName, &c.state) == nil {
		return nil
	}
	c.state.Seed = request.NewRandomSeed()
	return fsutil.WriteFileAtomic(filepath.Join(c.directory, checkpointStateName), fsutil.NewJSONWriteFunc(c.state))
}

// Seed is the random seed for a sweep that specifies none.
func (c *Checkpoint) Seed() uint64 { return c.state.Seed }

func (c *Checkpoint) resolvePath(cell Cell) string {
	key := filehash.ComputeCacheKey(cell.ModelDigest, cell.Request.FormatPersistedSettings())
	return filepath.Join(c.directory, key+".png")
}

// Load returns the cell's image if it was saved.
func (c *Checkpoint) Load(cell Cell) (gallery.GeneratedImage, bool) {
	generated, err := gallery.LoadGeneratedImage(c.resolvePath(cell))
	generated.Request = cell.Request
	return generated, err == nil
}

// Save writes the cell's image without its settings, which would reveal the prompt and persist the init image.
func (c *Checkpoint) Save(cell Cell, generated gallery.GeneratedImage) error {
	generated.Request = request.DefaultRequest
	if err := fsutil.WriteFileAtomic(c.resolvePath(cell), generated.EncodePNG); err != nil {
		return fmt.Errorf("cannot save a finished cell in the cache (--cells selects another directory): %w", err)
	}
	return nil
}

// Close releases the checkpoint for a later run, and returns the number of cells in it. It removes an empty one.
func (c *Checkpoint) Close() (cellCount int, err error) {
	entries, err := os.ReadDir(c.directory)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".png" {
			cellCount++
		}
	}
	if err == nil && cellCount == 0 {
		return 0, c.Remove()
	}
	return cellCount, c.lock.Close()
}

// Remove releases and deletes the checkpoint, and a cache directory that held nothing else since it was created.
func (c *Checkpoint) Remove() error {
	err := errors.Join(c.lock.Close(), os.RemoveAll(c.directory))
	if c.createdCacheDirectory != "" {
		_ = os.Remove(filepath.Dir(c.directory)) // fails unless it is empty
		_ = os.Remove(c.createdCacheDirectory)
	}
	return err
}
