package hub

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestIsRepoID(t *testing.T) {
	for _, text := range []string{"google/ddpm-cifar10-32", "black-forest-labs/FLUX.1-dev", "a/b"} {
		if !IsRepoID(text) {
			t.Errorf("IsRepoID(%q) = false, expected true", text)
		}
	}
	for _, text := range []string{
		"", "starter", "a/b/c", "./a", "../a", "/a", "a/", "~/a",
		"a/..", "a/b..c", "a--b/c", `C:\a/b`, "a/b c", "a/b?c", "a/b\n",
	} {
		if IsRepoID(text) {
			t.Errorf("IsRepoID(%q) = true, expected false", text)
		}
	}
}

func TestListRepoFilesReadsEveryPageAndOmitsNonLocalPaths(t *testing.T) {
	server := newLoopbackHub(t)
	for _, path := range []string{"../outside", "a/../../outside", "/outside", "", ".", "a\x00b"} {
		entry := jsonObject{"type": "file", "path": path, "oid": configHash, "size": len(configContent)}
		server.tree = append(server.tree, entry)
	}
	repo := server.listRepo()
	if expected := []string{configFileName, weightsFileName}; !slices.Equal(repo.Files, expected) {
		t.Errorf("Files = %q, expected %q", repo.Files, expected)
	}
	_, err := repo.DownloadFiles(t.Context(), []string{weightsFileName, "../outside"}, nil)
	assertErrorContains(t, err, "owner/model has no file called ../outside")
	server.assertRequestedRanges()
}

func serveEndlessPages(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Link", `<?cursor=x>; rel="next"`)
	if strings.Contains(request.URL.Path, "/tree/") {
		respondWithContent("[]")(w, request)
		return
	}
	respondWithContent(`{"sha":"`+firstCommit+`"}`)(w, request)
}

func TestListRepoFilesReportsTheCauseOfFailure(t *testing.T) {
	useHandler := func(handler http.HandlerFunc) func(*fakeHub) {
		return func(server *fakeHub) { server.t.Setenv("HF_ENDPOINT", startServer(server.t, handler)) }
	}
	setVariable := func(name, value string) func(*fakeHub) {
		return func(server *fakeHub) { server.t.Setenv(name, value) }
	}
	setEntryField := func(index int, key string, value any) func(*fakeHub) {
		return func(server *fakeHub) { server.tree[index][key] = value }
	}
	setLFSHash := func(hash string) func(*fakeHub) { return setEntryField(1, "lfs", jsonObject{"oid": hash}) }
	for name, test := range map[string]struct {
		setUp    func(*fakeHub)
		expected string
	}{
		"missing repository": {
			setUp:    useHandler(respondWithError(404, "RepoNotFound")),
			expected: "no model called owner/model; check the spelling",
		},
		"gated": {
			setUp:    useHandler(respondWithError(401, "GatedRepo")),
			expected: "accept its terms, then set HF_TOKEN",
		},
		"path as commit": {
			setUp:    func(server *fakeHub) { server.commit = "../tree/" + firstCommit },
			expected: "invalid response",
		},
		"private":          {setUp: useHandler(respondWithError(401, "")), expected: "private, set HF_TOKEN"},
		"disconnect":       {setUp: useHandler(disconnectAfter(0)), expected: "check the connection"},
		"captive portal":   {setUp: useHandler(respondWithContent("<html>")), expected: "invalid response"},
		"endless pages":    {setUp: useHandler(serveEndlessPages), expected: "invalid response"},
		"offline":          {setUp: setVariable("HF_HUB_OFFLINE", "1"), expected: "HF_HUB_OFFLINE forbids"},
		"invalid endpoint": {setUp: setVariable("HF_ENDPOINT", "mirror"), expected: "HF_ENDPOINT is not a URL"},
		"masked hash":      {setUp: setLFSHash(strings.Repeat("*", 64)), expected: "is gated"},
		"path as hash":     {setUp: setEntryField(2, "oid", "../"+configHash), expected: "invalid response"},
		"path as LFS hash": {setUp: setLFSHash("../" + weightsHash), expected: "invalid response"},
		"negative size":    {setUp: setEntryField(2, "size", -1), expected: "invalid response"},
	} {
		t.Run(name, func(t *testing.T) {
			test.setUp(newLoopbackHub(t))
			_, err := NewClientFromEnvironment().ListRepoFiles(t.Context(), testRepoID)
			assertErrorContains(t, err, test.expected)
		})
	}
}
