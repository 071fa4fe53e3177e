package prefs

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"eddy/engine/appconfig"
	"eddy/engine/fsutil"
	"eddy/engine/request"
)

const jobDirectoryName = "queues"

// A QueuedJob is a request for ImageCount images from one model.
type QueuedJob struct {
	ModelReference string          `json:"model"`
	Request        request.Request `json:"settings"`
	ImageCount     int             `json:"count"`
}

// A JobStore persists one window's unfinished jobs. Its file lock shows other Eddy processes that the window is still
// open. It is not safe for concurrent use.
type JobStore struct {
	ConfigDirectory string

	lock *flock.Flock
	jobs []QueuedJob
}

func (j *JobStore) jobDirectory() string { return filepath.Join(j.ConfigDirectory, jobDirectoryName) }

func (j *JobStore) filePath() string { return strings.TrimSuffix(j.lock.Path(), ".lock") + ".json" }

func (j *JobStore) jsonStore() appconfig.JSONStore[[]QueuedJob] {
	return appconfig.JSONStore[[]QueuedJob](j.filePath())
}

// WriteJobs replaces the stored jobs. It removes the file if jobs is empty.
func (j *JobStore) WriteJobs(jobs []QueuedJob) error {
	j.jobs = jobs
	if len(jobs) == 0 {
		return j.removeFile()
	}
	if j.lock == nil {
		if err := j.createLock(); err != nil {
			return err
		}
	}
	return j.jsonStore().Save(jobs)
}

func (j *JobStore) createLock() error {
	directory := j.jobDirectory()
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(directory, rand.Text()+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	j.lock = lock
	return nil
}

func (j *JobStore) removeFile() error {
	if j.lock == nil {
		return nil
	}
	if err := os.Remove(j.filePath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	j.Close()
	return nil
}

// Close persists the jobs' init images and masks, and releases the lock so that the next window can claim the jobs.
func (j *JobStore) Close() {
	for _, job := range j.jobs {
		if err := job.Request.PersistInputImages(); err != nil {
			log.Printf("a queued job will need its init image again: %v", err)
		}
	}
	if j.lock != nil {
		j.lock.Close()
		os.Remove(j.lock.Path())
		j.lock = nil
	}
}

// ClaimOrphanedJobs moves the jobs of closed or crashed windows into j, and returns them. It skips unreadable files.
func (j *JobStore) ClaimOrphanedJobs() (jobs []QueuedJob) {
	directory := fsutil.NewOSDirectory(j.jobDirectory())
	fileNames, _ := fs.Glob(directory.FS, "*.json")
	for _, name := range fileNames {
		other := JobStore{lock: flock.New(directory.JoinPath(strings.TrimSuffix(name, ".json") + ".lock"))}
		isOrphaned, _ := other.lock.TryLock()
		if !isOrphaned {
			continue
		}
		if orphanedJobs, err := other.jsonStore().Load(); err == nil {
			jobs = append(jobs, orphanedJobs...)
			if err := j.WriteJobs(jobs); err == nil {
				_ = other.removeFile() // at worst the jobs are offered twice
			}
		}
		other.Close()
	}
	return jobs
}
