package hub

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"eddy/engine/fsutil"
)

const defaultDownloadTimeout = 20 * time.Second

// A Client downloads repositories from one endpoint into one cache.
type Client struct {
	endpoint        string
	cacheRoot       string // may be relative
	token           string // takes precedence over tokenPath
	tokenPath       string
	downloadTimeout time.Duration // how long a request may wait without receiving data
	isOffline       bool
	disablesLinks   bool
}

// NewClientFromEnvironment reads the variables of huggingface_hub, so that one setting applies to it and to Eddy.
func NewClientFromEnvironment() Client {
	// The default is in ~/.cache on every platform, including macOS and Windows.
	userCacheDirectory := readEnvPath("XDG_CACHE_HOME", fsutil.ExpandHome("~/.cache"))
	home := readEnvPath("HF_HOME", filepath.Join(userCacheDirectory, "huggingface"))
	legacyCacheRoot := readEnvPath("HUGGINGFACE_HUB_CACHE", filepath.Join(home, "hub"))
	endpoint := cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co")
	client := Client{
		endpoint:        strings.TrimRight(endpoint, "/"),
		cacheRoot:       readEnvPath("HF_HUB_CACHE", legacyCacheRoot),
		downloadTimeout: defaultDownloadTimeout,
		isOffline:       isEnvEnabled("HF_HUB_OFFLINE"),
		disablesLinks:   isEnvEnabled("HF_HUB_DISABLE_SYMLINKS"),
	}
	if timeout := parseSeconds(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT")); timeout > 0 {
		client.downloadTimeout = timeout
	}
	if !isEnvEnabled("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		client.token = os.Getenv("HF_TOKEN")
		client.tokenPath = readEnvPath("HF_TOKEN_PATH", filepath.Join(home, "token"))
	}
	return client
}

// loadToken returns the user's access token, or "" if there is none. It reads the token file at each call, so that a
// login takes effect without a restart.
func (c Client) loadToken() string {
	if c.token != "" {
		return strings.TrimSpace(c.token)
	}
	storedToken, _ := os.ReadFile(c.tokenPath)
	return strings.TrimSpace(string(storedToken))
}

func isEnvEnabled(variable string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv(variable)))
}

// readEnvPath returns the value of variable with a leading ~ expanded, or defaultPath if it is empty.
func readEnvPath(variable, defaultPath string) string {
	path := fsutil.ExpandHome(os.Getenv(variable))
	return cmp.Or(path, defaultPath)
}
