package window

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"fyne.io/fyne/v2/test"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/models/discovery/discoverytest"
)

// installSparseLoRA writes a LoRA of byteCount zeros.
func installSparseLoRA(t *testing.T, name string, byteCount int) {
	const key = "lora_unet_mid_block_attentions_0_transformer_blocks_0_attn2_to_k.lora_down.weight"
	header := fmt.Sprintf(`{%q:{"dtype":"F16","shape":[%d,1],"data_offsets":[0,%d]}}`, key, byteCount/2, byteCount)
	header = string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header
	path := discoverytest.WriteFile(t, appconfig.LoadConfig().ModelsDirectory, name+".safetensors", header)
	devicetest.Must(0, os.Truncate(path, int64(len(header)+byteCount)))
}

func TestImportResolvesRenamedLoRAsByHash(t *testing.T) {
	w, app := openWindow(t)
	installSparseLoRA(t, "small", 1e6)
	installSparseLoRA(t, "large", 151e6)
	const text = "a fox <lora:ink:0.5> <lora:oil:1>\nSteps: 2, Seed: 1, Model: starter, " +
		`Lora hashes: "ink: d29751f2649b, oil: 254bc22ad436"` // head -c BYTE_COUNT /dev/zero | sha256sum
	message, values := dropAndImport(w, app, discoverytest.WriteFile(t, t.TempDir(), "settings.txt", text))
	if values["lora"] != "small:0.5" || !strings.Contains(message, "yet to hash") {
		t.Errorf("lora = %q with the message %q, expected the small LoRA alone", values["lora"], message)
	}
	app.WaitUntil("the hash search", func() bool { return strings.Contains(w.notifier.Label.Text, "by their hashes") })
	_, values = waitForImport(w, app, "settings.txt", func() { test.Tap(w.notifier.ActionButton) })
	if expected := "small:0.5, large:1"; values["lora"] != expected {
		t.Errorf("lora = %q, expected %q", values["lora"], expected)
	}
}
