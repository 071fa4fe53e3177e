package hub

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"eddy/engine/fsutil/fsutiltest"
)

func TestCacheLayoutMatchesHuggingFaceHub(t *testing.T) {
	fsutiltest.SkipWithoutSymlinks(t)
	server := newLoopbackHub(t)
	snapshotDirectory := server.assertDownloadSucceeds("")
	if expected := filepath.Join(server.repoDirectory, "snapshots", firstCommit); snapshotDirectory != expected {
		t.Errorf("snapshot directory = %s, expected %s", snapshotDirectory, expected)
	}
	if actual := readTextFile(server.repoDirectory, "refs", "main"); actual != firstCommit {
		t.Errorf("refs/main = %q, expected %q", actual, firstCommit)
	}
	for name, expected := range map[string]string{
		configFileName:  "../../blobs/" + configHash,
		weightsFileName: "../../../blobs/" + weightsHash,
	} {
		if actual, err := os.Readlink(filepath.Join(snapshotDirectory, name)); filepath.ToSlash(actual) != expected {
			t.Errorf("%s links to %q (%v), expected %s", name, actual, err, expected)
		}
	}
}

func TestFindCachedSnapshotRequiresRefAndSnapshot(t *testing.T) {
	server := newLoopbackHub(t)
	writeTextFile(t, configContent, server.repoDirectory, "snapshots", firstCommit, configFileName)
	for ref, expected := range map[string]string{
		firstCommit + "\n": filepath.Join(server.repoDirectory, "snapshots", firstCommit),
		secondCommit:       "",
		"":                 "",
		"..":               "",
	} {
		writeTextFile(t, ref, server.repoDirectory, "refs", "main")
		client := NewClientFromEnvironment()
		if actual, ok := client.FindCachedSnapshot(testRepoID); actual != expected || ok != (expected != "") {
			t.Errorf("ref %q: snapshot = %q, %v; expected %q", ref, actual, ok, expected)
		}
	}
}

func TestNewCommitReusesBlobsAndUpdatesRefOnlyWhenComplete(t *testing.T) {
	server := newLoopbackHub(t)
	firstSnapshot := server.assertDownloadSucceeds("")
	server.commit = secondCommit
	server.tree = append(server.tree, jsonObject{"type": "file", "path": "absent", "oid": secondCommit, "size": 1})
	_, err := server.listRepo().DownloadFiles(t.Context(), []string{weightsFileName, "absent"}, nil)
	if actual, _ := NewClientFromEnvironment().FindCachedSnapshot(testRepoID); err == nil || actual != firstSnapshot {
		t.Errorf("snapshot = %s after error %v, expected %s", actual, err, firstSnapshot)
	}
	secondSnapshot := server.assertDownloadSucceeds("")
	client := NewClientFromEnvironment()
	if actual, _ := client.FindCachedSnapshot(testRepoID); actual != secondSnapshot || secondSnapshot == firstSnapshot {
		t.Errorf("snapshot = %s, expected %s", actual, secondSnapshot)
	}
}

func TestMissingOrTruncatedBlobIsDownloadedAgain(t *testing.T) {
	fsutiltest.SkipWithoutSymlinks(t)
	server := newLoopbackHub(t)
	server.assertDownloadSucceeds("")
	requireNoError(t, os.Remove(server.weightsBlobPath()))
	server.assertDownloadSucceeds("", "")
	requireNoError(t, os.Truncate(server.weightsBlobPath(), 100))
	server.assertDownloadSucceeds("", "", "")
}

func TestMeasureCacheBytesCountsHardLinksOnce(t *testing.T) {
	server := newLoopbackHub(t)
	snapshotDirectory := server.assertDownloadSucceeds("")
	requireNoError(t, os.Link(server.weightsBlobPath(), filepath.Join(snapshotDirectory, "again")))
	expected := int64(len(configContent) + len(weightsContent) + len(firstCommit))
	if actual, _ := NewClientFromEnvironment().MeasureCacheBytes(testRepoID); actual != expected {
		t.Errorf("counted %d bytes, expected %d", actual, expected)
	}
}

func TestDisabledSymlinksStoreEachFileOnce(t *testing.T) {
	server := newLoopbackHub(t)
	t.Setenv("HF_HUB_DISABLE_SYMLINKS", "1")
	server.assertDownloadSucceeds("")
	server.assertDownloadSucceeds("")
	if blobs, _ := os.ReadDir(filepath.Dir(server.weightsBlobPath())); len(blobs) > 0 {
		t.Errorf("blobs = %v, expected none", blobs)
	}
}

func TestDisabledSymlinksPreserveBlobsOfOlderSnapshots(t *testing.T) {
	server := newLoopbackHub(t)
	firstSnapshot := server.assertDownloadSucceeds("")
	t.Setenv("HF_HUB_DISABLE_SYMLINKS", "1")
	server.commit = secondCommit
	server.assertDownloadSucceeds("")
	if readTextFile(firstSnapshot, weightsFileName) != weightsContent {
		t.Error("the older snapshot no longer has the correct content")
	}
}

func TestConcurrentDownloadsRequestEachFileOnce(t *testing.T) {
	for _, disableSymlinks := range []string{"0", "1"} {
		server := newLoopbackHub(t, sendWeightsSlowly)
		t.Setenv("HF_HUB_DISABLE_SYMLINKS", disableSymlinks)
		var downloads sync.WaitGroup
		for _, repo := range []*Repo{server.listRepo(), server.listRepo(), server.listRepo()} {
			downloads.Go(func() {
				snapshotDirectory, err := repo.DownloadFiles(t.Context(), []string{weightsFileName}, nil)
				if readTextFile(snapshotDirectory, weightsFileName) != weightsContent {
					t.Errorf("incorrect content after error %v", err)
				}
			})
		}
		downloads.Wait()
		server.assertRequestedRanges("")
	}
}

func TestDownloadWaitsForExternalLockUntilCanceled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newInMemoryHub(t)
		lockDirectory := filepath.Join(os.Getenv("HF_HOME"), "hub", ".locks", "models--owner--model")
		lock := flock.New(filepath.Join(lockDirectory, weightsHash+".lock"))
		writeTextFile(t, "", lock.Path())
		requireNoError(t, lock.Lock())
		defer lock.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err := server.listRepo().DownloadFiles(ctx, []string{weightsFileName}, nil)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v, expected context.DeadlineExceeded", err)
		}
		server.assertRequestedRanges()
	})
}

func TestUnwritableCacheErrorNamesTheDirectory(t *testing.T) {
	server := newLoopbackHub(t)
	writeTextFile(t, "a file at the cache directory's path", filepath.Dir(server.repoDirectory))
	_, err := server.downloadAllFiles()
	assertErrorContains(t, err, "cannot write in "+filepath.Dir(server.repoDirectory))
}
