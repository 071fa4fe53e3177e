package cli

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/modelcache"
	"eddy/engine/request"
	"eddy/models"
)

// The limits of --memory, in gigabytes.
const (
	minMemoryBudget = 0.1
	maxMemoryBudget = 1e5
)

// modelFlags are the values of --model, --device and --memory.
type modelFlags struct {
	reference      string
	deviceSelector string
	memoryBudget   string
	vae            string // the value of --vae, which a checkpoint without a VAE needs in order to load
}

func (f *modelFlags) registerFlags(command *cobra.Command, preferences appconfig.Preferences) {
	flags := command.Flags()
	flags.StringVar(&f.reference, "model", models.BuiltInModelName,
		"The `model`: a checkpoint or ONNX file, a diffusers directory, an installed name,\n"+
			"or OWNER/REPO on Hugging Face.")
	flags.StringVar(&f.deviceSelector, "device", cmp.Or(preferences.Device, string(device.Auto)),
		"The CPU or GPU `device`: auto, cpu, webgpu, cuda or cuda:N.")
	flags.StringVar(&f.memoryBudget, "memory", preferences.MemoryBudget,
		"The VRAM budget in `gigabytes` (RAM on the CPU), instead of the detected amount.")
}

// newModelLoader validates the flags, and returns a function that opens the device at its first call.
func (f *modelFlags) newModelLoader(loader models.Loader) (modelcache.ModelLoader, error) {
	selector, err := device.ParseSelector(f.deviceSelector)
	if err != nil {
		return nil, request.NewValidationError(err)
	}
	budgetBytes, err := f.parseMemoryBudget()
	if err != nil {
		return nil, err
	}
	var openDevice atomic.Pointer[device.Device] // probing a GPU is slow, and must not overlap a run on it
	return func(ctx context.Context, reference string, setStatus func(string)) (engine.Model, error) {
		if openDevice.Load() == nil {
			newDevice, err := device.Open(ctx, selector)
			if err != nil {
				return nil, err
			}
			if budgetBytes > 0 {
				newDevice.MemoryBudget = budgetBytes
			}
			openDevice.Store(newDevice)
		}
		return loader.LoadModelWithVAE(ctx, reference, f.vae, openDevice.Load(), setStatus)
	}, nil
}

// parseMemoryBudget returns --memory in bytes, or 0 if it is empty.
func (f *modelFlags) parseMemoryBudget() (float64, error) {
	if f.memoryBudget == "" {
		return 0, nil
	}
	number := strings.TrimSuffix(strings.ToUpper(f.memoryBudget), "GB")
	gigabytes, err := request.NewFloatParser(minMemoryBudget, maxMemoryBudget)(number)
	if err != nil {
		return 0, newUsageErrorf("the memory, in GB, %w", err)
	}
	return gigabytes * 1e9, nil
}
