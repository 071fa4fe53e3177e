package hub

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var sendCorruptWeights = respondWithContent(strings.Repeat("x", len(weightsContent)))

func TestDownloadRecoversFromTransientFaults(t *testing.T) {
	for name, test := range map[string]struct {
		faults         handlerList
		expectedRanges []string
	}{
		"more disconnects than attempts": {
			faults:         repeatHandler(6, disconnectAfter(100)),
			expectedRanges: []string{"", "100-", "200-", "300-", "400-", "500-", "600-"},
		},
		"truncated body":  {faults: handlerList{truncateAfter(100)}, expectedRanges: []string{"", "100-"}},
		"stalled body":    {faults: handlerList{stallAfter(100)}, expectedRanges: []string{"", "100-"}},
		"no response":     {faults: handlerList{blockUntilCanceled}, expectedRanges: []string{"", ""}},
		"slow connection": {faults: handlerList{sendWeightsSlowly}, expectedRanges: []string{""}},
		"corrupt once":    {faults: handlerList{sendCorruptWeights}, expectedRanges: []string{"", ""}},
		"overloaded server": {
			faults:         handlerList{respondWithError(503, ""), respondWithError(429, "")},
			expectedRanges: []string{"", "", ""},
		},
		"ignored range": {
			faults:         handlerList{disconnectAfter(100), ignoreRange(respondWithContent(weightsContent))},
			expectedRanges: []string{"", "100-"},
		},
		"oversized body": {
			faults:         handlerList{respondWithContent(weightsContent + "more")},
			expectedRanges: []string{""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newInMemoryHub(t, test.faults...)
				t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.5")
				server.assertDownloadSucceeds(test.expectedRanges...)
			})
		})
	}
}

func TestDownloadFailsOnPersistentFaults(t *testing.T) {
	for name, test := range map[string]struct {
		fault        http.HandlerFunc
		attemptCount int
		expected     string
	}{
		"disconnect": {fault: disconnectAfter(0), attemptCount: maxAttemptCount, expected: "check the connection"},
		"disconnect without range support": {
			fault:        ignoreRange(disconnectAfter(100)),
			attemptCount: maxAttemptCount,
			expected:     "check the connection",
		},
		"timeout": {fault: stallAfter(0), attemptCount: maxAttemptCount, expected: "no data received for 200ms"},
		"outage": {
			fault:        respondWithError(503, ""),
			attemptCount: maxAttemptCount,
			expected:     "503 Service Unavailable; try again later",
		},
		"corrupt": {
			fault: sendCorruptWeights, attemptCount: 2, expected: weightsFileName + " from owner/model is corrupt",
		},
		"gated": {
			fault:        respondWithError(403, "GatedRepo"),
			attemptCount: 1,
			expected:     "https://huggingface.co/owner/model and accept its terms, then check",
		},
		"missing file": {fault: respondWithError(404, "EntryNotFound"), attemptCount: 1, expected: "lacks a file"},
		"forbidden":    {fault: respondWithError(403, ""), attemptCount: 1, expected: "403 Forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newInMemoryHub(t, repeatHandler(maxAttemptCount+1, test.fault)...)
				t.Setenv("HF_TOKEN", secretToken)
				t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.2")
				repo := server.listRepo()
				_, err := repo.DownloadFiles(t.Context(), []string{weightsFileName, configFileName}, nil)
				assertErrorContains(t, err, test.expected)
				server.mutex.Lock()
				defer server.mutex.Unlock()
				if len(server.requestedRanges) != test.attemptCount {
					t.Errorf("%d attempts, expected %d", len(server.requestedRanges), test.attemptCount)
				}
				refsAndSnapshots, _ := filepath.Glob(filepath.Join(server.repoDirectory, "[rs]*"))
				if len(refsAndSnapshots) > 0 || readTextFile(server.weightsBlobPath()) != "" {
					t.Errorf("the failed download left a blob, or %q", refsAndSnapshots)
				}
			})
		})
	}
}

func TestNonLFSFileHashIsVerified(t *testing.T) {
	server := newLoopbackHub(t)
	server.tree[2]["oid"] = secondCommit
	_, err := server.downloadAllFiles()
	assertErrorContains(t, err, "config.json from owner/model is corrupt")
}

func TestPartialFileIsReusedOnlyIfValid(t *testing.T) {
	for name, test := range map[string]struct {
		partialContent string
		expectedRanges []string
	}{
		"valid prefix": {partialContent: weightsContent[:100], expectedRanges: []string{"100-"}},
		"complete":     {partialContent: weightsContent},
		"corrupt":      {partialContent: "wrong", expectedRanges: []string{"5-", ""}},
		"oversized":    {partialContent: weightsContent + "more", expectedRanges: []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			server := newLoopbackHub(t)
			writeTextFile(t, test.partialContent, server.weightsBlobPath()+".incomplete")
			server.assertDownloadSucceeds(test.expectedRanges...)
		})
	}
}

func TestCancellationKeepsThePartialFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newInMemoryHub(t, stallAfter(100))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		start := time.Now()
		_, err := server.listRepo().DownloadFiles(ctx, []string{weightsFileName}, func(Progress) { cancel() })
		if !errors.Is(err, context.Canceled) || time.Since(start) > NewClientFromEnvironment().downloadTimeout/2 {
			t.Errorf("error = %v after %v, expected context.Canceled before the timeout", err, time.Since(start))
		}
		server.assertDownloadSucceeds("", "100-")
	})
}

func TestFileSystemErrorHasHintAndIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newInMemoryHub(t)
		repo := server.listRepo()
		fileURL := repo.client.fileURL(firstCommit, weightsFileName)
		download := &blobDownload{entry: repo.entries[weightsFileName], client: repo.client, fileURL: fileURL}
		server.faults = handlerList{func(w http.ResponseWriter, request *http.Request) {
			truncateAfter(100)(w, request)
			synctest.Wait() // until the first 100 bytes are written
			_, _ = w.Write([]byte(weightsContent[100:]))
		}}
		download.onProgress = func(int64) { download.partialFile.Close() } // the next write fails, as on a full disk
		err := download.saveBlob(t.Context(), server.weightsBlobPath())
		assertErrorContains(t, repo.cache.wrapFileSystemError(err), os.ErrClosed.Error()+"; check its free space")
		server.assertRequestedRanges("")
	})
}

func TestProgressIncludesCachedFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newInMemoryHub(t, sendWeightsSlowly)
		_, err := server.listRepo().DownloadFiles(t.Context(), []string{configFileName}, nil)
		requireNoError(t, err)
		var reports []int64
		recordProgress := func(progress Progress) {
			reports = append(reports, progress.DownloadedBytes)
			if progress.TotalBytes != 7006 {
				t.Errorf("TotalBytes = %d, expected 7006", progress.TotalBytes)
			}
		}
		_, err = server.listRepo().DownloadFiles(t.Context(), []string{configFileName, weightsFileName}, recordProgress)
		requireNoError(t, err)
		if len(reports) < 3 || reports[0] != 6 || reports[len(reports)-1] != 7006 || !slices.IsSorted(reports) {
			t.Errorf("DownloadedBytes = %v, expected at least 3 ascending values from 6 to 7006", reports)
		}
		progress := Progress{DownloadedBytes: 37_200_000, TotalBytes: 143_020_084}
		if expected := "37 MB of 143 MB"; progress.String() != expected {
			t.Errorf("String() = %q, expected %q", progress, expected)
		}
	})
}

func TestTokenIsSentOnlyToTheEndpoint(t *testing.T) {
	expectAuthorization := func(expected string, handler http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, request *http.Request) {
			if actual := request.Header.Get("Authorization"); actual != expected {
				t.Errorf("%s: Authorization = %q, expected %q", request.URL, actual, expected)
			}
			handler(w, request)
		}
	}
	storageURL := startServer(t, expectAuthorization("", respondWithContent(weightsContent)))
	server := newLoopbackHub(t,
		expectAuthorization("Bearer "+secretToken, redirectTo("?again")),
		expectAuthorization("Bearer "+secretToken, redirectTo(storageURL)))
	t.Setenv("HF_TOKEN", secretToken)
	writeTextFile(t, weightsContent[:100], server.weightsBlobPath()+".incomplete")
	server.assertDownloadSucceeds("100-", "100-")
}

func TestErrorsOmitSignedURLs(t *testing.T) {
	storageURL := startServer(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	faults := repeatHandler(maxAttemptCount, redirectTo(storageURL+"?signature="+secretToken))
	_, err := newLoopbackHub(t, faults...).downloadAllFiles()
	assertErrorContains(t, err, "check the connection")
}
