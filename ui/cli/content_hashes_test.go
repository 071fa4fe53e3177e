package cli

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/weights"
)

const (
	firstLoRA  = "tiny-sd1-overrides/kohya.safetensors"
	secondLoRA = "tiny-sd1-overrides/ai-toolkit.safetensors"
	tinyVAE    = "tiny-sd2/vae/diffusion_pytorch_model.safetensors"
)

func hashFile(path string) string {
	return fmt.Sprintf("%x", sha256.Sum256(devicetest.Must(os.ReadFile(path))))
}

func hashTensorData(path string) string {
	content := devicetest.Must(os.ReadFile(path))
	return fmt.Sprintf("%x", sha256.Sum256(content[8+binary.LittleEndian.Uint64(content):]))
}

// modifyWeights flips the lowest bit of one value, which keeps the size of the file.
func modifyWeights(path string) {
	content := devicetest.Must(os.ReadFile(path))
	content[len(content)-4] ^= 1
	writeFile(path, string(content))
}

// installedPaths are those of a checkpoint, a LoRA, a VAE and an embedding in the models directory.
type installedPaths struct{ model, lora, vae, embedding string }

func installFiles(t *testing.T) installedPaths {
	isolateTestAndHome(t)
	installFile := func(source, name string) string {
		return copyFile(resolveTestdata(source), filepath.Join(appconfig.LoadConfig().ModelsDirectory, name))
	}
	configDirectory := filepath.Join(appconfig.LoadConfig().ModelsDirectory, "tiny-sd1")
	copyDirectory(resolveTestdata("tiny-sd1"), configDirectory)
	for _, name := range []string{"dream", "renamed"} {
		installFile("tiny-sd1-single.eddy.json", name+".eddy.json")
	}
	return installedPaths{
		model:     installFile("tiny-sd1-single.safetensors", "dream.safetensors"),
		lora:      installFile(firstLoRA, "loras/ink.safetensors"),
		vae:       installFile(tinyVAE, "vae/soft.safetensors"),
		embedding: installFile("tiny-sd1-overrides/plush.safetensors", "embeddings/plush.safetensors"),
	}
}

func generateWithInstalledFiles(t *testing.T) {
	mustRun(t, "generate", "a plush fox <lora:ink:0.8>", "--model", "dream", "--vae", "soft", "--steps", "2",
		"-o", "original.png")
}

func renameFile(path string) {
	devicetest.Must(0, os.Rename(path, filepath.Join(filepath.Dir(path), "renamed.safetensors")))
}

func assertRepeatsWithoutWarning(t *testing.T, likePath, expectedPath string) {
	t.Helper()
	status, _, stderr := runCommand(t, "generate", "--like", likePath, "-o", "repeated.png")
	if status != exitSuccess || strings.Contains(stderr, "Note") {
		t.Fatalf("--like %s: status %d, %s", likePath, status, stderr)
	}
	if !hasSamePixels("repeated.png", expectedPath) {
		t.Errorf("--like %s did not repeat %s", likePath, expectedPath)
	}
}

func TestImageRecordsHashesAsA1111ComputesThem(t *testing.T) {
	paths := installFiles(t)
	generateWithInstalledFiles(t)
	parameters := devicetest.Must(gallery.ReadMetadata("original.png")).ParametersText
	for _, expected := range []string{
		fmt.Sprintf(", Model hash: %.10s,", hashFile(paths.model)),
		fmt.Sprintf(", VAE hash: %.10s,", hashFile(paths.vae)),
		fmt.Sprintf(`, Lora hashes: "ink: %.12s",`, hashTensorData(paths.lora)),
		fmt.Sprintf(`, TI hashes: "plush: %.12s",`, hashFile(paths.embedding)),
	} {
		if !strings.Contains(parameters, expected) {
			t.Errorf("%q lacks %q", parameters, expected)
		}
	}
}

func TestLikeResolvesRenamedFiles(t *testing.T) {
	paths := installFiles(t)
	generateWithInstalledFiles(t)
	hashes := []any{hashFile(paths.model), hashFile(paths.vae), hashTensorData(paths.lora)}
	seed := readParameters("original.png").Request.Seed
	writeFile("a1111.txt", fmt.Sprintf("a plush fox <lora:ink:0.8>\nSteps: 2, Seed: %d, RNG: CPU, ", seed)+
		fmt.Sprintf(`Model hash: %.10s, Model: dream, VAE hash: %.10s, VAE: soft.pt, Lora hashes: "ink: %.12s"`,
			hashes...))
	writeFile("swarm.txt", fmt.Sprintf(`{"sui_image_params": {"prompt": "a fox", "model": "dream", "steps": 1,
		"loras": ["styles/ink"]}, "sui_models": [{"name": "dream.safetensors", "param": "model", "hash": "0x%s"},
		{"name": "styles/ink.safetensors", "param": "loras", "hash": "0x%s"}]}`,
		hashTensorData(paths.model), hashTensorData(paths.lora)))
	for _, path := range []string{paths.model, paths.lora, paths.vae} {
		renameFile(path)
	}
	copyFile(resolveTestdata(secondLoRA), paths.lora) // another file has taken the name
	devicetest.Must(0, os.RemoveAll(filepath.Join(appconfig.LoadConfig().CacheDirectory, "digests")))

	assertRepeatsWithoutWarning(t, "original.png", "original.png")
	expected := readParameters("repeated.png").Hashes
	mustRun(t, "generate", "--like", "a1111.txt", "-o", "a1111.png")
	if actual := readParameters("a1111.png").Hashes; actual != expected {
		t.Errorf("A1111: hashes = %v, expected %v", actual, expected)
	}
	mustRun(t, "generate", "--like", "swarm.txt", "-o", "swarm.png")
	if actual := readParameters("swarm.png").Hashes; actual.Model != expected.Model || actual.LoRAs != expected.LoRAs {
		t.Errorf("SwarmUI: hashes = %v, expected the model and LoRAs of %v", actual, expected)
	}
}

func TestLikeReportsEachOverwrittenFile(t *testing.T) {
	paths := installFiles(t)
	generateWithInstalledFiles(t)
	overwrittenPaths := []string{paths.model, paths.lora, paths.vae, paths.embedding}
	for _, path := range overwrittenPaths {
		modifyWeights(path)
	}
	status, _, stderr := runCommand(t, "generate", "--like", "original.png")
	for _, path := range overwrittenPaths {
		if status != exitSuccess || !strings.Contains(stderr, path+" has changed") {
			t.Errorf("status %d, %s; expected a warning about %s", status, stderr, path)
		}
	}
}

// appendUnusedTensor grows a safetensors file by byteCount zeros, which take no space on most file systems.
func appendUnusedTensor(path string, byteCount int) {
	content := devicetest.Must(os.ReadFile(path))
	headerEnd := 8 + binary.LittleEndian.Uint64(content)
	data := string(content[headerEnd:])
	header := fmt.Sprintf(`{"model_ema.padding":{"dtype":"F16","shape":[%d],"data_offsets":[%d,%d]},%s`,
		byteCount/2, len(data), len(data)+byteCount, content[9:headerEnd])
	extendedContent := string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
	devicetest.Must(0, os.Truncate(writeFile(path, extendedContent), int64(len(extendedContent)+byteCount)))
}

func TestLikeReportsALargeOverwrittenCheckpointWithTheFirstImage(t *testing.T) {
	paths := installFiles(t)
	mustRun(t, "generate", "a fox", "--model", "dream", "--steps", "1", "-o", "original.png")
	appendUnusedTensor(paths.model, 151e6)
	status, _, stderr := runCommand(t, "generate", "--like", "original.png", "--count", "2")
	_, afterStart, _ := strings.Cut(stderr, "Using dream")
	if status != exitSuccess || strings.Count(afterStart, "has changed") != 1 {
		t.Errorf("status %d, %s; expected one warning after the start of the generation", status, stderr)
	}
}

func TestLikeFindsARenamedDirectoryAndReportsChangedWeights(t *testing.T) {
	isolateTest(t)
	copyDirectory(resolveTestdata("tiny-sd1"), "pipeline")
	mustRun(t, "generate", "a fox", "--model", "pipeline", "--steps", "2", "-o", "original.png")
	devicetest.Must(0, os.Rename("pipeline", "renamed"))
	assertRepeatsWithoutWarning(t, "original.png", "original.png")

	modifyWeights("renamed/text_encoder/model.safetensors")
	_, _, stderr := runCommand(t, "generate", "--like", "repeated.png")
	assertContainsAll(t, stderr, "renamed has changed")
}

func TestLikeDistinguishesLoRAsWithOneName(t *testing.T) {
	isolateTest(t)
	firstPath := copyFile(resolveTestdata(firstLoRA), "a/ink.safetensors")
	secondPath := copyFile(resolveTestdata(secondLoRA), "b/ink.safetensors")
	loraLists := map[string]string{
		"a.png":    firstPath,
		"b.png":    secondPath,
		"both.png": firstPath + ":0.3, " + secondPath + ":0.9",
	}
	for path, loras := range loraLists {
		mustRun(t, "generate", "a fox", "--model", resolveTestdata("tiny-sd1"), "--steps", "2",
			"--lora", loras, "-o", path)
	}
	renameFile(firstPath)
	for path := range loraLists {
		assertRepeatsWithoutWarning(t, path, path)
	}
}

func TestStaleDeclaredHashMatchesOnlyAnotherProgramsImage(t *testing.T) {
	paths := installFiles(t)
	generateWithInstalledFiles(t)
	originalHash := hashTensorData(paths.lora)
	source := devicetest.Must(weights.OpenPath(resolveTestdata(secondLoRA)))
	tensors := devicetest.Must(weights.ReadAll(source))
	metadata := map[string]string{"sshs_model_hash": originalHash}
	devicetest.Must(0, fsutil.WriteFileAtomic(paths.lora, weights.EncodeSafetensors(tensors, metadata)))
	writeFile("a1111.txt", fmt.Sprintf(
		"a fox <lora:ink:1>\nSteps: 1, Seed: 1, Model: dream, Lora hashes: \"ink: %.12s\"",
		originalHash))
	for path, expectsWarning := range map[string]bool{"original.png": true, "a1111.txt": false} {
		status, _, stderr := runCommand(t, "generate", "--like", path)
		if status != exitSuccess || strings.Contains(stderr, "has changed") != expectsWarning {
			t.Errorf("--like %s: status %d, %s; expected a warning: %v", path, status, stderr, expectsWarning)
		}
	}
}

func TestSweepTableDistinguishesLoRAsWithOneName(t *testing.T) {
	isolateTest(t)
	paths := []string{
		copyFile(resolveTestdata(firstLoRA), "a/ink.safetensors"),
		copyFile(resolveTestdata(secondLoRA), "b/ink.safetensors"),
	}
	for range 2 { // the second run reads the finished cells
		mustRun(t, "compare", "a fox", "--model", resolveTestdata("tiny-sd1"), "--steps", "1", "--cells", "cells",
			"--columns", "lora="+strings.Join(paths, ","))
		rows := readCSV("cells/cells.csv")
		for index, path := range paths {
			expected := fmt.Sprintf("ink: %.12s", hashTensorData(path))
			if actual := rows[index+1][slices.Index(rows[0], "lora-hashes")]; actual != expected {
				t.Errorf("lora-hashes = %q, expected %q", actual, expected)
			}
			if actual := rows[index+1][slices.Index(rows[0], "lora")]; actual != path+":1" {
				t.Errorf("lora = %q, expected %q", actual, path+":1")
			}
		}
	}
}
