// Package hubtest runs a fake Hugging Face Hub on a local server.
package hubtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Files maps each path in a repository to the file's content.
type Files map[string]string

// A Hub serves repositories.
type Hub struct {
	Commit          string
	StalledFileName string           // requests for this file block until they are canceled
	SizeOverrides   map[string]int64 // sizes to list instead of the actual ones, by path

	RateLimitedCount atomic.Int32 // how many of the next requests get 429 with a Retry-After of one second

	repos          map[string]Files
	apiRoutes      *http.ServeMux
	mutex          sync.Mutex
	requestedFiles []string
}

// New starts a server for repos, sets HF_ENDPOINT to its URL, and gives the test an empty cache.
func New(t *testing.T, repos map[string]Files) *Hub {
	hub := &Hub{Commit: strings.Repeat("1", 40), repos: repos, apiRoutes: http.NewServeMux()}
	hub.apiRoutes.HandleFunc("/api/models/{owner}/{repo}", hub.serveRepoInfo)
	hub.apiRoutes.HandleFunc("/api/models/{owner}/{repo}/tree/{commit}", hub.serveTree)
	server := httptest.NewServer(http.HandlerFunc(hub.routeRequest))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "")
	t.Setenv("HF_TOKEN", "")
	return hub
}

func (h *Hub) routeRequest(w http.ResponseWriter, request *http.Request) {
	remainingCount := h.RateLimitedCount.Add(-1)
	if remainingCount >= 0 {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	if repoID, file, ok := strings.Cut(request.URL.Path[1:], "/resolve/"+h.Commit+"/"); ok {
		h.serveFile(w, request, repoID, file)
		return
	}
	h.apiRoutes.ServeHTTP(w, request)
}

func (h *Hub) lookupRepo(request *http.Request) Files {
	return h.repos[request.PathValue("owner")+"/"+request.PathValue("repo")]
}

func (h *Hub) serveRepoInfo(w http.ResponseWriter, request *http.Request) {
	if h.lookupRepo(request) == nil {
		http.NotFound(w, request)
		return
	}
	fmt.Fprintf(w, `{"sha":%q}`, h.Commit)
}

func (h *Hub) serveTree(w http.ResponseWriter, request *http.Request) {
	var entries []map[string]any
	for path, content := range h.lookupRepo(request) {
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		entries = append(entries, map[string]any{
			"type": "file",
			"path": path,
			"size": max(int64(len(content)), h.SizeOverrides[path]),
			"lfs":  map[string]string{"oid": hash},
		})
	}
	_ = json.NewEncoder(w).Encode(entries)
}

func (h *Hub) serveFile(w http.ResponseWriter, request *http.Request, repoID, file string) {
	h.mutex.Lock()
	h.requestedFiles = append(h.requestedFiles, file)
	h.mutex.Unlock()
	if file == h.StalledFileName {
		<-request.Context().Done()
		return
	}
	http.ServeContent(w, request, "", time.Time{}, strings.NewReader(h.repos[repoID][file]))
}

// DrainRequestedFiles returns the files that were requested since the last call, sorted and separated by spaces.
func (h *Hub) DrainRequestedFiles() string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	files := slices.Sorted(slices.Values(h.requestedFiles))
	h.requestedFiles = nil
	return strings.Join(files, " ")
}
