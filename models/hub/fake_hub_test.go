package hub

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"eddy/engine/fsutil"
)

const (
	testRepoID     = "owner/model"
	configFileName = "config.json"
	configContent  = "hello\n"
	configHash     = "ce013625030ba8dba906f756967f9e9ca394464a" // from git hash-object
	firstCommit    = "1111111111111111111111111111111111111111"
	secondCommit   = "2222222222222222222222222222222222222222"
	secretToken    = "hf_secret"
)

var (
	weightsFileName = selectWeightsFileName()
	weightsContent  = strings.Repeat("0123456", 1000)
	weightsHash     = fmt.Sprintf("%x", sha256.Sum256([]byte(weightsContent)))
)

// selectWeightsFileName includes the characters that a URL must escape and the platform allows in a file name.
func selectWeightsFileName() string {
	if runtime.GOOS == "windows" {
		return "unet/odd #1 100%_.safetensors"
	}
	return "unet/odd #1 100%?.safetensors"
}

type jsonObject = map[string]any

// A fakeHub serves testRepoID with one tree entry per page, and isolates the test's environment and cache.
type fakeHub struct {
	t             *testing.T
	repoDirectory string // in the cache
	commit        string
	tree          []jsonObject
	routes        *http.ServeMux

	mutex           sync.Mutex
	faults          handlerList // each handles one request for weightsFileName
	requestedRanges []string    // the Range header of each request for weightsFileName
}

// newLoopbackHub listens on the loopback interface.
func newLoopbackHub(t *testing.T, faults ...http.HandlerFunc) *fakeHub {
	hub := newUnstartedHub(t, faults)
	t.Setenv("HF_ENDPOINT", startServer(t, hub.routes.ServeHTTP)+"/")
	return hub
}

// newInMemoryHub receives the requests for every host without a socket, so it works with synctest's fake clock.
func newInMemoryHub(t *testing.T, faults ...http.HandlerFunc) *fakeHub {
	hub := newUnstartedHub(t, faults)
	server := httptest.NewTestServer(t, hub.routes)
	original := transport
	t.Cleanup(func() { transport = original })
	transport = original.Clone()
	transport.Proxy = nil
	transport.DialContext = server.Client().Transport.(*http.Transport).DialContext
	t.Setenv("HF_ENDPOINT", "http://hub.invalid/")
	return hub
}

func newUnstartedHub(t *testing.T, faults handlerList) *fakeHub {
	isolateEnvironment(t)
	weightsLFS := jsonObject{"oid": weightsHash}
	hub := &fakeHub{
		t:             t,
		repoDirectory: filepath.Join(os.Getenv("HF_HOME"), "hub", "models--owner--model"),
		commit:        firstCommit,
		tree: []jsonObject{
			{"type": "directory", "path": "unet", "oid": secondCommit},
			{
				"type": "file", "path": weightsFileName, "oid": secondCommit,
				"size": len(weightsContent), "lfs": weightsLFS,
			},
			{"type": "file", "path": configFileName, "oid": configHash, "size": len(configContent)},
		},
		routes: http.NewServeMux(),
		faults: faults,
	}
	hub.routes.HandleFunc("/api/models/"+testRepoID, hub.serveRepoInfo)
	hub.routes.HandleFunc("/api/models/"+testRepoID+"/tree/{commit}", hub.serveTreePage)
	hub.routes.HandleFunc("/"+testRepoID+"/resolve/{commit}/{path...}", hub.serveFile)
	return hub
}

func isolateEnvironment(t *testing.T) {
	for _, assignment := range os.Environ() {
		name, _, _ := strings.Cut(assignment, "=")
		if strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGINGFACE_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HF_HOME", t.TempDir())
	initialBackoff = time.Millisecond
}

func startServer(t *testing.T, handler http.HandlerFunc) (serverURL string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (h *fakeHub) serveRepoInfo(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintf(w, `{"sha":%q}`, h.commit)
}

// serveTreePage encodes the entry index as the length of the cursor.
func (h *fakeHub) serveTreePage(w http.ResponseWriter, request *http.Request) {
	index := len(request.FormValue("cursor"))
	if index+1 < len(h.tree) {
		nextCursor := strings.Repeat("x", index+1)
		nextURL := fmt.Sprintf("http://%s%s?cursor=%s", request.Host, request.URL.Path, nextCursor)
		w.Header().Set("Link", "<"+nextURL+`>; rel="next"`)
	}
	_ = json.NewEncoder(w).Encode(h.tree[index : index+1])
}

func (h *fakeHub) serveFile(w http.ResponseWriter, request *http.Request) {
	switch request.PathValue("commit") + "/" + request.PathValue("path") {
	case h.commit + "/" + configFileName:
		respondWithContent(configContent)(w, request)
	case h.commit + "/" + weightsFileName:
		handler := h.recordWeightsRequest(request)
		handler(w, request)
	default:
		http.NotFound(w, request)
	}
}

// recordWeightsRequest records the Range header, and returns the next fault or else a handler that succeeds.
func (h *fakeHub) recordWeightsRequest(request *http.Request) http.HandlerFunc {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	requestIndex := len(h.requestedRanges)
	h.requestedRanges = append(h.requestedRanges, strings.TrimPrefix(request.Header.Get("Range"), "bytes="))
	if requestIndex < len(h.faults) {
		return h.faults[requestIndex]
	}
	return respondWithContent(weightsContent)
}

func (h *fakeHub) listRepo() *Repo {
	h.t.Helper()
	repo, err := NewClientFromEnvironment().ListRepoFiles(h.t.Context(), testRepoID)
	requireNoError(h.t, err)
	return repo
}

func (h *fakeHub) downloadAllFiles() (snapshotDirectory string, err error) {
	return h.listRepo().DownloadFiles(h.t.Context(), []string{configFileName, weightsFileName}, nil)
}

// assertDownloadSucceeds downloads all files, then checks their content and every range requested so far.
func (h *fakeHub) assertDownloadSucceeds(expectedRanges ...string) (snapshotDirectory string) {
	h.t.Helper()
	snapshotDirectory, err := h.downloadAllFiles()
	requireNoError(h.t, err)
	for file, expected := range map[string]string{configFileName: configContent, weightsFileName: weightsContent} {
		if readTextFile(snapshotDirectory, file) != expected {
			h.t.Errorf("%s in %s has incorrect content", file, snapshotDirectory)
		}
	}
	h.assertRequestedRanges(expectedRanges...)
	return snapshotDirectory
}

func (h *fakeHub) assertRequestedRanges(expected ...string) {
	h.t.Helper()
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !slices.Equal(h.requestedRanges, expected) {
		h.t.Errorf("requested ranges = %q, expected %q", h.requestedRanges, expected)
	}
}

func (h *fakeHub) weightsBlobPath() string {
	return filepath.Join(h.repoDirectory, "blobs", weightsHash)
}

// readTextFile returns "" for an unreadable file.
func readTextFile(pathElements ...string) string {
	text, _ := os.ReadFile(filepath.Join(pathElements...))
	return string(text)
}

func writeTextFile(t *testing.T, text string, pathElements ...string) {
	t.Helper()
	requireNoError(t, fsutil.WriteFileAtomic(filepath.Join(pathElements...), fsutil.NewBytesWriteFunc([]byte(text))))
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// assertErrorContains also checks that err does not contain secretToken.
func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), secretToken) {
		t.Errorf("error = %v, expected one with %q and without the token", err, expected)
	}
}
