package models

import (
	"path"
	"slices"
	"testing"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil/fsutiltest"
	"eddy/engine/pipeline"
)

// FuzzConfigs replaces one config file of a model, which must then load or fail with bounded allocation.
func FuzzConfigs(f *testing.F) {
	modelPaths := []string{"testdata/tiny-sd2", "testdata/tiny-flux", "unet/testdata/tiny-ddpm"}
	for i, modelPath := range modelPaths {
		for name, file := range devicetest.LoadMapFS(modelPath) {
			if path.Ext(name) == ".json" && len(file.Data) < 3000 {
				f.Add(uint8(i), name, file.Data)
			}
		}
	}
	for _, config := range []string{
		`{"layers_per_block": 1000000000}`,
		`{"block_out_channels": [4000000000, 4000000000]}`,
		`{"transformer_layers_per_block": 1000000000}`,
		`{"sample_size": 1000000000000}`,
		`{"attention_head_dim": []}`,
		`{"num_hidden_layers": 1000000000}`,
		`{"only_cross_attention": [true]}`,
		`{"_class_name": "AutoencoderKL", "block_out_channels": []}`,
		`{"_class_name": "AutoencoderTiny", "num_decoder_blocks": []}`,
	} {
		for _, component := range []string{"unet", "vae", "text_encoder"} {
			f.Add(uint8(0), component+"/config.json", []byte(config))
		}
	}
	f.Fuzz(func(t *testing.T, modelIndex uint8, name string, config []byte) {
		configtest.SetHome(t, t.TempDir())
		directory := devicetest.LoadMapFS(modelPaths[int(modelIndex)%len(modelPaths)])
		if directory[name] == nil || path.Ext(name) != ".json" {
			return
		}
		directory[name].Data = slices.Clone(config)
		const headerBytes = 60_000 // of the model's safetensors files
		fsutiltest.AssertBoundedAllocation(t, headerBytes+len(config), func() {
			if model, err := loadFSOnCPU(directory); err == nil {
				_ = pipeline.ValidateRequest(model, model.Info().Defaults)
			}
		})
	})
}
