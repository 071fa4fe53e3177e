package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"eddy/engine"
	"eddy/engine/imageproc"
	"eddy/engine/imagestore"
	"eddy/engine/memoryplan"
	"eddy/engine/request"
)

// maskModeKey is the key of --mask-mode among the setting values, until importInputImages removes it.
// It is not a setting, because a request refers to the mask that results from it.
const maskModeKey = "mask-mode"

func registerMaskModeFlag(command *cobra.Command, settingValues map[string]string) {
	modeNames := joinMaskModeNames()
	usage := "The `region` of the mask file that is regenerated.\nOne of " + modeNames + "."
	command.Flags().Func(maskModeKey, usage, func(value string) error {
		if !slices.Contains(imageproc.MaskModes, imageproc.MaskMode(value)) {
			return fmt.Errorf("expected one of %s", modeNames)
		}
		settingValues[maskModeKey] = value
		return nil
	})
}

func joinMaskModeNames() string {
	names := make([]string, len(imageproc.MaskModes))
	for i, mode := range imageproc.MaskModes {
		names[i] = string(mode)
	}
	return strings.Join(names, ", ")
}

// A maskFile is the values of --mask and --mask-mode.
type maskFile struct {
	path string
	mode imageproc.MaskMode
}

// pathSeparator precedes each path of --reference-image among the setting values. No path can contain it.
const pathSeparator = "\x00"

// importReferenceImages replaces the paths of --reference-image in settingValues by their names in the image store.
// An empty path adds no image, but still overrides those of --like.
func importReferenceImages(settingValues map[string]string) error {
	joinedPaths, isProvided := settingValues[request.ReferenceImageKey]
	if !isProvided {
		return nil
	}
	paths := slices.DeleteFunc(strings.Split(joinedPaths, pathSeparator), func(path string) bool { return path == "" })
	images, err := request.ImportImageList(paths)
	settingValues[request.ReferenceImageKey] = string(images)
	return err
}

// importInputImages replaces the paths of the init image and the reference images in settingValues by their names in
// the image store. It clears the mask's path there and returns it, since importing a mask decodes it at full size.
func importInputImages(settingValues map[string]string) (maskFile, error) {
	mask := maskFile{path: settingValues["mask"], mode: imageproc.MaskMode(settingValues[maskModeKey])}
	delete(settingValues, maskModeKey)
	if mask.mode != "" && mask.path == "" {
		return mask, newUsageErrorf("--mask-mode needs a mask file; provide one with --mask")
	}
	if err := importReferenceImages(settingValues); err != nil {
		return mask, err
	}
	if path := settingValues["image"]; path != "" {
		storedName, err := imagestore.ImportImage(path)
		if err != nil {
			return mask, err
		}
		settingValues["image"] = storedName
	}
	if mask.path == "" {
		return mask, nil
	}
	settingValues["mask"] = ""
	return mask, imagestore.CheckImportable(mask.path)
}

// importMaskSetting sets the mask in settingValues, unless the init image and a mask exceed the memory budget
// of info.
func (m maskFile) importMaskSetting(settingValues map[string]string, info engine.ModelInfo) error {
	if m.path == "" {
		return nil
	}
	initImageName := settingValues["image"]
	if err := memoryplan.CheckInitImageMemory(info, initImageName, true); err != nil {
		return err
	}
	storedName, err := imagestore.ImportMask(m.path, cmp.Or(m.mode, imageproc.MaskAuto), initImageName)
	if _, isAmbiguous := errors.AsType[*imageproc.AmbiguousMaskError](err); isAmbiguous {
		return request.NewValidationError(err)
	}
	if err != nil {
		return err
	}
	settingValues["mask"] = storedName
	return nil
}
