package cli

import (
	"github.com/spf13/cobra"

	"eddy/engine/imagestore"
)

func (p *Program) newInitImagesCommand() *cobra.Command {
	var isConfirmed bool
	clearCommand := &cobra.Command{
		Use:   "clear",
		Short: "With --yes, delete the stored init images, masks and reference images",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return p.clearImageStore(isConfirmed) },
	}
	clearCommand.Flags().BoolVarP(&isConfirmed, "yes", "y", false,
		"Delete them. --like then needs --image, --mask or --reference-image to repeat a result that used them.")
	command := &cobra.Command{
		Use:   "init-images",
		Short: "Show the size of the stored init images, inpainting masks and reference images, or clear them",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return p.printImageStoreUsage() },
	}
	command.AddCommand(clearCommand)
	return command
}

func (p *Program) printImageStoreUsage() error {
	usage, err := imagestore.MeasureUsage()
	if err != nil {
		return err
	}
	return p.printResult(usage, newRow("directory", usage.Directory), newRow("size", usage.String()))
}

func (p *Program) clearImageStore(isConfirmed bool) error {
	usage, err := imagestore.MeasureUsage()
	if err != nil {
		return err
	}
	if !isConfirmed && usage.FileCount > 0 {
		return newUsageErrorf(
			"this deletes %s from %s, which --like needs to repeat the images that use them; add --yes",
			usage, usage.Directory)
	}
	if err := imagestore.Clear(); err != nil {
		return err
	}
	return p.printImageStoreUsage()
}
