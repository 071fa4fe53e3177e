package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
)

// createCrossDeviceDirectory returns a directory on another file system than t.TempDir's, if one is writable.
func createCrossDeviceDirectory(t *testing.T) string {
	if runtime.GOOS != "linux" {
		return t.TempDir()
	}
	directory, err := os.MkdirTemp("/dev/shm", "Zoë 模型") //nolint:usetesting // needs another file system
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { devicetest.Must(0, os.RemoveAll(directory)) })
	return directory
}

func TestUnicodeAndCrossDevicePathsWorkAndAreRedacted(t *testing.T) {
	isolateTest(t)
	homeDirectory := filepath.Join(t.TempDir(), "Zoë 模型")
	outputDirectory := createCrossDeviceDirectory(t)
	t.Setenv("HOME", homeDirectory)
	t.Setenv("USERPROFILE", homeDirectory)
	t.Setenv("TMPDIR", outputDirectory)
	t.Setenv("HF_TOKEN", "hf_secret")
	modelPath := filepath.Join(homeDirectory, "dream")
	copyDirectory(resolveTestdata("tiny-sd1"), modelPath)
	loraPath := copyFile(resolveTestdata(firstLoRA), filepath.Join(homeDirectory, "ink.safetensors"))
	initImagePath := copyFile(resolveTestdata("cat.png"), filepath.Join(homeDirectory, "cat.png"))

	stdout := mustRun(t, "generate", "a fox", "--model", modelPath, "--lora", loraPath,
		"--vae", filepath.Join(modelPath, "vae"), "--image", initImagePath, "--steps", "2", "-o", outputDirectory)

	path := strings.TrimSpace(stdout)
	parameters := readParameters(path)
	if filepath.Dir(path) != outputDirectory || parameters.Model != "dream" || parameters.Request.LoRAs != "ink:1" {
		t.Errorf("saved %v as %s", parameters, path)
	}
	for _, privateText := range []string{"hf_secret", t.Name()[:20], "模型"} {
		if strings.Contains(readFile(path), privateText) {
			t.Errorf("the image contains %q", privateText)
		}
	}
}

func TestPromptsAtChunkBoundariesWorkWithAnEmptyNegativePrompt(t *testing.T) {
	isolateTest(t)
	distinctImages := map[string]bool{}
	for _, tokenCount := range []int{0, 75, 76, 151} {
		mustRun(t, "generate", strings.Repeat("a ", tokenCount), "--model", resolveTestdata("tiny-sd1"),
			"--steps", "1", "--size", "32", "--seed", "1", "-w", "7", "-o", "a.png")
		distinctImages[string(readPixels("a.png"))] = true
	}
	if len(distinctImages) != 4 {
		t.Errorf("%d distinct images, expected 4", len(distinctImages))
	}
}

func TestPromptTruncationIsReported(t *testing.T) {
	isolateTest(t)
	for prompt, expectsWarning := range map[string]bool{"café 猫 🐈": false, strings.Repeat("a ", 151) + "owl": true} {
		status, _, stderr := runCommand(t, "generate", prompt, "--steps", "1")
		if status != exitSuccess || strings.Contains(stderr, "truncates") != expectsWarning {
			t.Errorf("%.20q: status %d, %s; expected a warning: %v", prompt, status, stderr, expectsWarning)
		}
	}
}

func TestPromptsWithMetadataSyntaxRoundTrip(t *testing.T) {
	isolateTest(t)
	const prompt = "a, b: \"c\"\nSteps: 9, Seed: 1"
	const negativePrompt = "d: \"e\",\nNegative prompt: f"
	mustRun(t, "generate", prompt, "--negative", negativePrompt, "--steps", "2", "-o", "a.png")
	mustRun(t, "generate", "--like", "a.png", "-o", "b.png")
	actual := readParameters("b.png").Request
	if actual.Prompt != prompt || actual.NegativePrompt != negativePrompt || actual.Steps != 2 {
		t.Errorf("request = %v, expected the original prompts and 2 steps", actual)
	}
}

func TestAnyPromptGivesAValidFileNameInTheGallery(t *testing.T) {
	isolateTest(t)
	for _, prompt := range []string{"a/b", "..", "CON", strings.Repeat("猫", 5000)} {
		path := strings.TrimSpace(mustRun(t, "generate", prompt, "--steps", "1"))
		name := filepath.Base(path)
		isValidName := len(name) <= 255 && !strings.EqualFold(name, "con.png")
		isInGallery := filepath.Dir(path) == appconfig.LoadConfig().OutputDirectory
		if !isValidName || !isInGallery || readParameters(path).Request.Prompt != prompt {
			t.Errorf("%.20q is saved as %s", prompt, path)
		}
	}
}
