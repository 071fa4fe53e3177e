package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"eddy/engine/fsutil"
	"eddy/models"
	"eddy/models/catalog"
	"eddy/models/discovery"
	"eddy/models/hub"
)

func (p *Program) newModelsCommand() *cobra.Command {
	runList := func(command *cobra.Command, _ []string) error { return p.listModels(command.Context()) }
	listCommand := &cobra.Command{
		Use:   "list",
		Short: "List the installed checkpoints, LoRAs, VAEs and embeddings, the search paths and the catalog",
		Args:  cobra.NoArgs,
		RunE:  runList,
	}
	pullCommand := &cobra.Command{
		Use:   "pull OWNER/REPO[/FILE]|URL",
		Short: "Download a model, checkpoint, LoRA, VAE or embedding from Hugging Face",
		Args:  requireOneArgument("name or URL"),
		RunE:  func(command *cobra.Command, args []string) error { return p.pullModel(command.Context(), args[0]) },
	}
	addCommand := &cobra.Command{
		Use:   "add DIRECTORY",
		Short: "Add a model search path, such as ComfyUI's or A1111's directory; nothing is copied",
		Args:  requireOneArgument("directory"),
		RunE:  func(command *cobra.Command, args []string) error { return p.addSearchPath(command.Context(), args[0]) },
	}
	command := &cobra.Command{
		Use:     "models",
		Short:   "List, download and add models: checkpoints, LoRAs, VAEs and embeddings",
		Example: "  eddy models\n  eddy models add ~/ComfyUI\n  eddy models pull " + catalog.Entries[0].Name,
		Args:    cobra.NoArgs,
		RunE:    runList,
	}
	command.AddCommand(listCommand, pullCommand, addCommand, p.newModelsRemoveCommand())
	return command
}

func (p *Program) newModelsRemoveCommand() *cobra.Command {
	var isConfirmed bool
	command := &cobra.Command{
		Use:   "remove DIRECTORY|OWNER/REPO",
		Short: "Remove a model search path, keeping its files; or with --yes, delete a download",
		Args:  requireOneArgument("directory or OWNER/REPO"),
		RunE: func(_ *cobra.Command, args []string) error {
			return p.removeSearchPathOrDownload(args[0], isConfirmed)
		},
	}
	command.Flags().BoolVarP(&isConfirmed, "yes", "y", false,
		"Delete the download from the Hugging Face cache, which other programs share.")
	return command
}

func (p *Program) pullModel(ctx context.Context, name string) error {
	reference, _ := hub.ParseReference(name) // PullFromHub rejects an invalid name
	path, err := p.ModelLoader.Locator().PullFromHub(ctx, name, func(progress hub.Progress) {
		p.setStatus(fmt.Sprintf("Downloading %s: %s", progress, reference.Repo))
	})
	p.clearStatus()
	if err != nil {
		return err
	}
	identified, err := p.ModelLoader.Locator().IdentifyItem(path)
	if err != nil {
		return err
	}
	item := p.ModelLoader.InspectModel(p.ModelLoader.NewInstalledItem(identified, nil))
	if item.ErrorMessage != "" {
		p.printWarnings(item.ErrorMessage)
	}
	rows := append(formatItemRows(item), formatDownloadRow(item))
	return p.printResult(item, removeEmptyRows(rows...)...)
}

// printRetryDelay prints one line for each delay, since the status line's countdown is shown on terminals only.
func (p *Program) printRetryDelay(delay hub.RetryDelay) {
	if delay.Remaining == delay.Total {
		p.clearStatus()
		p.printMessage("The download is %v.", delay)
	}
}

func (p *Program) addSearchPath(ctx context.Context, path string) error {
	directory, err := p.ModelLoader.Locator().AddSearchPath(path)
	if err != nil {
		return err
	}
	p.setStatus("Scanning " + directory)
	items, scanErrors := p.ModelLoader.ListInstalled(ctx)
	p.clearStatus()
	if err := ctx.Err(); err != nil {
		return err
	}
	p.printScanErrors(scanErrors)
	itemCounts := models.FormatItemCounts(items, directory)
	report := map[string]any{"folder": directory, "found": itemCounts}
	return p.printResult(report, newRow("added", directory), newRow("found", itemCounts))
}

// printScanErrors prints scanErrors as warnings, and returns their messages.
func (p *Program) printScanErrors(scanErrors []error) []string {
	messages := make([]string, len(scanErrors))
	for i, err := range scanErrors {
		messages[i] = err.Error()
	}
	return p.printWarnings(messages...)
}

func (p *Program) removeSearchPathOrDownload(name string, isConfirmed bool) error {
	err := p.ModelLoader.Locator().RemoveSearchPath(name)
	if err == nil {
		directory := fsutil.ResolveUserPath(name)
		return p.printResult(map[string]any{"folder": directory}, newRow("removed", directory))
	}
	reference, _ := hub.ParseReference(name)
	_, statErr := os.Stat(name)
	isLocalPath := statErr == nil
	if !errors.Is(err, discovery.ErrNotSearchPath) || isLocalPath || reference.Repo == "" {
		return err
	}
	return p.deleteDownload(name, reference, isConfirmed)
}

// deleteDownload deletes a repository from the Hugging Face cache. name is reference as the user wrote it.
func (p *Program) deleteDownload(name string, reference hub.RepoReference, isConfirmed bool) error {
	byteCount, isCached := p.ModelLoader.Hub.MeasureCacheBytes(reference.Repo)
	size := humanize.Bytes(uint64(byteCount))
	switch {
	case !isCached:
		return fmt.Errorf("%s is neither a model search path nor a download; `eddy models` lists both", name)
	case reference.File != "":
		return newUsageErrorf("only an entire repository can be deleted; provide %s, which takes %s",
			reference.Repo, size)
	case !isConfirmed:
		return newUsageErrorf("this would delete %s from the Hugging Face cache, which other programs share, "+
			"and free %s; add --yes to do so", reference.Repo, size)
	}
	if err := p.ModelLoader.Hub.RemoveCachedRepo(reference.Repo); err != nil {
		return err
	}
	report := map[string]any{"deleted": reference.Repo, "bytes": byteCount}
	return p.printResult(report, newRow("deleted", reference.Repo), newRow("freed", size))
}
