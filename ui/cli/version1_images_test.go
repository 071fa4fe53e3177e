package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
)

// Eddy 0.1.0 wrote the fixtures with tiny-sd1, its kohya LoRA, and cat.png with cat-mask.png. They refer to those
// two by content hash, so the test has copies that `make vectors` does not re-encode.
func TestLikeRepeatsImagesOfTheFirstRelease(t *testing.T) {
	const minPSNR = 45 // in dB, which allows for the rounding of other CPUs
	isolateTestAndHome(t)
	copyDirectory(resolveTestdata("tiny-sd1"), filepath.Join(appconfig.LoadConfig().ModelsDirectory, "tiny-sd1"))
	modelsDirectory := appconfig.LoadConfig().ModelsDirectory
	copyFile(resolveTestdata(firstLoRA), filepath.Join(modelsDirectory, "loras", "kohya.safetensors"))
	fixtureDirectory := devicetest.ResolveRepoPath("ui/cli/testdata/images-v1")
	storeVersion1Copy(filepath.Join(fixtureDirectory, "cat.png"))
	storeVersion1Copy(filepath.Join(fixtureDirectory, "cat-mask.png"))
	controlFlags := map[string]string{"plain": "--negative=", "lora": "--lora=kohya:0", "inpainting": "--seed=8"}
	for name, controlFlag := range controlFlags {
		path := filepath.Join(fixtureDirectory, name+".png")
		status, _, stderr := runCommand(t, "generate", "--like", path, "-o", "repeated.png")
		if status != exitSuccess || strings.Count(stderr, "Note") != strings.Count(stderr, "The mask covers") {
			t.Fatalf("%s: status %d, %s", name, status, stderr)
		}
		if psnr := computeFilePSNR(path, "repeated.png"); psnr < minPSNR {
			t.Errorf("%s: PSNR = %.1f dB, expected at least %d", name, psnr, minPSNR)
		}
		mustRun(t, "generate", "--like", path, controlFlag, "-o", "control.png")
		if psnr := computeFilePSNR(path, "control.png"); psnr >= minPSNR {
			t.Errorf("%s: PSNR = %.1f dB with %s, expected less than %d", name, psnr, controlFlag, minPSNR)
		}
	}
}
