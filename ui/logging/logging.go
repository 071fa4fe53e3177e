// Package logging writes the log and collects diagnostics. Users share both, so tokens and the path of the home
// directory are redacted.
package logging

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/cpuid/v2"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/models/hub"
)

const (
	maxLogBytes          = 1 << 20 // a larger log is rotated
	diagnosticsLineCount = 60
)

// FilePath returns the path of the log file.
func FilePath(config appconfig.Config) string {
	return filepath.Join(config.ConfigDirectory, "eddy.log")
}

// A Writer appends to the log. It opens the file for each entry, since another Eddy process may have rotated it.
type Writer struct {
	Config appconfig.Config
	Hub    hub.Client // whose token is redacted
}

func (w Writer) Write(entry []byte) (int, error) {
	path := FilePath(w.Config)
	if fileInfo, err := os.Stat(path); err == nil && fileInfo.Size() > maxLogBytes {
		_ = os.Rename(path, path+".1") // on failure the log keeps growing
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o777) // OpenFile reports a failure
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	_, err = file.WriteString(redactText(w.Hub, string(entry)))
	return len(entry), err
}

// redactText removes secrets from text, and replaces the home directory and its symlink target with "~".
func redactText(hubClient hub.Client, text string) string {
	text = hubClient.RedactSecrets(text)
	homeDirectory, _ := os.UserHomeDir()
	resolvedHome, _ := filepath.EvalSymlinks(homeDirectory)
	for _, path := range []string{filepath.Clean(resolvedHome), filepath.Clean(homeDirectory)} {
		if path == filepath.Dir(path) { // unset, or the root directory
			continue
		}
		for _, encodedPath := range listPathEncodings(path) {
			pattern := regexp.MustCompile("(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(encodedPath, "\ufffd")))
			text = pattern.ReplaceAllString(text, "~")
		}
	}
	return text
}

// listPathEncodings returns path unchanged, with forward slashes, escaped as by %q, and escaped as in a URL.
func listPathEncodings(path string) []string {
	slashPath := filepath.ToSlash(path)
	pathURL := url.URL{Path: slashPath}
	return []string{path, slashPath, strings.Trim(strconv.Quote(path), `"`), pathURL.EscapedPath()}
}

// DescribeSystem returns one line with Eddy's version, the platform, the CPU and the size of RAM.
func DescribeSystem() string {
	ramSize := humanize.Bytes(device.QuerySystemMemory())
	return fmt.Sprintf("Eddy %s on %s/%s, %s, %d threads, %s",
		engine.Version, runtime.GOOS, runtime.GOARCH, cpuid.CPU.BrandName, runtime.NumCPU(), ramSize)
}

// DescribeModel returns one line with the model's name, family, device and memory budget.
func DescribeModel(info engine.ModelInfo) string {
	memoryBudget := humanize.Bytes(uint64(info.MemoryBudget))
	return fmt.Sprintf("%s (%s) on the %s, with a memory budget of %s",
		info.Name, info.Family, info.Device, memoryBudget)
}

// CollectDiagnostics returns the redacted text for a bug report, including the end of the log. model may be nil.
func CollectDiagnostics(config appconfig.Config, hubClient hub.Client, model engine.Model) string {
	modelDescription := "none is loaded"
	if model != nil {
		modelDescription = DescribeModel(model.Info())
	}
	logContent, _ := os.ReadFile(FilePath(config)) // the log may not exist
	lines := strings.SplitAfter(string(logContent), "\n")
	logTail := strings.Join(lines[max(0, len(lines)-diagnosticsLineCount):], "")
	return redactText(hubClient, fmt.Sprintf("%s\nModel: %s\nConfig: %+v\nGallery: %s\nCache: %s\n\n%s",
		DescribeSystem(), modelDescription, config.Preferences,
		config.OutputDirectory, config.CacheDirectory, logTail))
}
