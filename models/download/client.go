// Package download selects the files of a Hugging Face repository that a model needs, and downloads them.
package download

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/engine/textutil"
	"eddy/models/diffusers"
	"eddy/models/discovery"
	"eddy/models/hub"
)

// A Client selects the files of a Hugging Face repository that a model needs, and downloads them.
type Client struct {
	discovery.Scanner
	Hub        hub.Client
	ReadLayout diffusers.LayoutReader
}

// IsHubReference reports whether name refers to Hugging Face. It is false if the owner is a directory in the working
// directory or in a search path, so that a mistyped path is never sent over the network.
func (c Client) IsHubReference(name string) bool {
	reference, ok := hub.ParseReference(name)
	if _, err := os.Stat(name); !ok || err == nil {
		return false
	}
	_, isCached := c.FindCachedPath(name)
	isURL := !strings.HasPrefix(strings.TrimSpace(name), reference.Repo)
	if isCached || isURL {
		return true
	}
	_, err := os.Stat(filepath.Dir(reference.Repo))
	return err != nil && !c.HasDirectory(filepath.ToSlash(filepath.Dir(reference.String())))
}

// FindCachedPath returns the file or directory in the hub cache that a name or URL refers to.
// A pipeline's directory may be incomplete.
func (c Client) FindCachedPath(name string) (path string, ok bool) {
	reference, ok := hub.ParseReference(name)
	snapshot, isCached := c.Hub.FindCachedSnapshot(reference.Repo)
	if !ok || !isCached || reference.Revision != "" {
		return "", false
	}
	cachedFiles := listFilesRecursively(snapshot)
	plannableFiles := diffusers.FilterFiles(cachedFiles, func(file string) bool {
		// Another program may have downloaded only a pipeline's VAE, which must not be taken for the repository.
		isComponent := strings.Contains(file, "/") && diffusers.NetworkFilePattern.MatchString(filepath.Base(file))
		return reference.File != "" || !isComponent
	})
	plan, err := planDownload(reference, plannableFiles)
	layout, layoutErr := c.ReadLayout(fsutil.NewOSDirectory(snapshot))
	if plan.configFileName == diffusers.IndexFileName && layoutErr == nil {
		_, err = layout.SelectFiles(cachedFiles) // fails if only pickles are cached; the hub may have safetensors
	}
	return filepath.Join(snapshot, plan.itemPath), err == nil
}

// listFilesRecursively omits dangling symlinks.
func listFilesRecursively(directory string) (names []string) {
	_ = fs.WalkDir(os.DirFS(directory), ".", func(name string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(filepath.Join(directory, name)); err == nil && !info.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// PullWithStatus is PullFromHub with progress reported as text.
func (c Client) PullWithStatus(ctx context.Context, name string, reportStatus func(string)) (path string, err error) {
	reference, _ := hub.ParseReference(name)
	reportStatus("Looking up " + reference.Repo)
	return c.PullFromHub(ctx, name, func(progress hub.Progress) {
		reportStatus(fmt.Sprintf("Downloading %s: %s", reference.Repo, progress))
	})
}

// PullFromHub downloads the uncached files of OWNER/REPO, OWNER/REPO/FILE or a URL of either, and returns its path.
func (c Client) PullFromHub(ctx context.Context, name string, report func(hub.Progress)) (path string, err error) {
	reference, ok := hub.ParseReference(name)
	if !ok {
		const format = "%q is not on Hugging Face; " +
			"give OWNER/REPO, OWNER/REPO/FILE.safetensors or a huggingface.co link"
		return "", request.NewValidationError(fmt.Errorf(format, textutil.TruncateText(name, 100)))
	}
	if reference.Revision != "" {
		return "", fmt.Errorf("that link is to the revision %s, and Eddy downloads the main branch; for that, give %s",
			reference.Revision, reference)
	}
	ctx, report = reportRetryDelays(ctx, report)
	repo, err := c.Hub.ListRepoFiles(ctx, reference.Repo)
	if err != nil {
		return "", err
	}
	plan, err := planDownload(reference, repo.Files)
	if err != nil {
		return "", err
	}
	if plan.configFileName != "" {
		plan.files, err = c.selectFilesByConfig(ctx, repo, plan.configFileName)
		if err != nil {
			return "", err
		}
	}
	snapshot, err := repo.DownloadFiles(ctx, plan.files, report)
	return filepath.Join(snapshot, plan.itemPath), err
}

// reportRetryDelays returns a context whose retry delays reach report with the latest byte counts, and the callback
// that records those counts.
func reportRetryDelays(ctx context.Context, report func(hub.Progress)) (context.Context, func(hub.Progress)) {
	if report == nil {
		return ctx, nil
	}
	var latest hub.Progress
	ctx = hub.WithDelayListener(ctx, func(delay hub.RetryDelay) {
		latest.Delay = delay
		report(latest)
	})
	return ctx, func(progress hub.Progress) {
		latest = progress
		report(progress)
	}
}

// selectFilesByConfig downloads only configFile, and returns the files to download if it describes a supported item.
func (c Client) selectFilesByConfig(ctx context.Context, repo *hub.Repo, configFile string) ([]string, error) {
	snapshot, err := repo.DownloadFiles(ctx, []string{configFile}, nil)
	if err != nil {
		return nil, err
	}
	repoName, _ := hub.ResolveRepoName(snapshot)
	layout, err := c.readSnapshotLayout(snapshot, configFile)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), snapshot, repoName)) // users do not know cache paths
	}
	files, err := layout.SelectFiles(diffusers.PreferFP16Variant(repo.Files, repo.IsCached))
	if err != nil {
		return nil, fmt.Errorf("%s %w", repoName, err)
	}
	return files, nil
}

func (c Client) readSnapshotLayout(snapshot, configFile string) (diffusers.Layout, error) {
	if configFile == diffusers.IndexFileName {
		return c.ReadLayout(fsutil.NewOSDirectory(snapshot))
	}
	item, err := c.IdentifyItem(snapshot)
	if err != nil {
		return nil, err
	}
	return diffusers.Layout{"."}, discovery.CheckSupported(item)
}
