package cli

import (
	"image"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/request"
)

func TestLikeReproducesTheImage(t *testing.T) {
	isolateTestAndHome(t)
	loraFlags := []string{
		"--model", resolveTestdata("tiny-sd1"),
		"--lora", resolveTestdata(firstLoRA) + ":0.7",
		"--lora", resolveTestdata("tiny-sd1-overrides/peft"),
	}
	flagLists := [][]string{
		{},
		{"--fast", "--steps", "20"},
		{"--noise", "philox", "--sampler", "euler-a", "--variation", "3", "--variation-strength", "0.3"},
		{"--image", resolveTestdata("cat.png"), "--mask", resolveTestdata("cat-mask.png"), "--strength", "0.5"},
		{"--upscale", "2", "--upscale-strength", "0.5"},
		append([]string{"--fast", "--steps", "20", "--clip-skip", "2"}, loraFlags...),
	}
	for _, sampler := range request.Samplers {
		flagLists = append(flagLists, append([]string{"--sampler", sampler.Name}, loraFlags...))
	}
	args := []string{"generate", "a fox", "--negative", "snow", "--steps", "3", "--size", "32", "-o", "original.png"}
	for _, flags := range flagLists {
		originalStatus, _, originalStderr := runCommand(t, append(args, flags...)...)
		status, _, stderr := runCommand(t, "generate", "--like", "original.png", "-o", "repeated.png")
		if originalStatus != exitSuccess || status != exitSuccess || stderr != originalStderr {
			t.Fatalf("%q: stderr = %s, expected %s", flags, stderr, originalStderr)
		}
		hasMaskWarning := strings.Contains(stderr, "Note: The mask covers 33.6% of the image.\n")
		if hasMaskWarning != slices.Contains(flags, "--mask") {
			t.Fatalf("%q: %s", flags, stderr)
		}
		psnr := computeFilePSNR("original.png", "repeated.png")
		parameters := readParameters("repeated.png")
		if psnr < 50 || parameters != readParameters("original.png") {
			t.Errorf("%q: PSNR = %.1f dB, parameters = %v; expected the original image", flags, psnr, parameters)
		}
	}
}

func TestExplicitFlagsOverrideLike(t *testing.T) {
	isolateTest(t)
	mustRun(t, "generate", "a fox", "--model", resolveTestdata("tiny-sd1"), "--steps", "3", "--sampler", "heun",
		"--clip-skip", "2", "-w", "2", "-o", "original.png")
	expected := readParameters("original.png")
	cells := mustRunCompare(t, "--like", "original.png", "-w", "2,5", "--rows", "steps=3,2").Cells
	if len(cells) != 4 || cells[0].GenerationParameters != expected ||
		cells[3].Request.GuidanceScale != 5 || cells[3].Request.Steps != 2 {
		t.Errorf("cells = %v, expected 4 that start with %v", cells, expected)
	}

	expected.Request.Prompt = "a cat"
	expected.Request.Steps = 2
	mustRun(t, "generate", "a cat", "--like", "original.png", "--steps", "2", "-o", "modified.png")
	if actual := readParameters("modified.png"); actual != expected {
		t.Errorf("parameters = %v, expected %v", actual, expected)
	}

	status, _, stderr := runCommand(t, "generate", "--like", "original.png", "--model", "starter")
	if status != exitSuccess || !strings.Contains(stderr, "clip skip does not apply") {
		t.Errorf("with another model: status %d, %s", status, stderr)
	}
}

func TestA1111NamesAreMatchedToInstalledFiles(t *testing.T) {
	isolateTestAndHome(t)
	copyDirectory(resolveTestdata("tiny-sd1"), filepath.Join(appconfig.LoadConfig().ModelsDirectory, "Dream"))
	modelsDirectory := appconfig.LoadConfig().ModelsDirectory
	copyFile(resolveTestdata(firstLoRA), filepath.Join(modelsDirectory, "loras", "ink.safetensors"))
	writeFile("a1111.txt", `a fox <lora:styles\ink:0.5> <lora:absent:1>`+
		"\nSteps: 2, Sampler: Restart, Schedule type: Karras, Seed: 7, Size: 65x64, Model: sd/dream.ckpt")
	type infoOutput struct {
		Program     string
		Settings    map[string]any
		Unsupported []string `json:"not_honoured"`
	}
	report := mustRunJSON[infoOutput](t, "info", "a1111.txt")
	if report.Program != "A1111" || report.Settings["seed"] != 7.0 || report.Settings["guidance"] != nil ||
		!slices.EqualFunc(report.Unsupported, []string{"Restart", "absent"}, strings.Contains) {
		t.Errorf("report = %+v", report)
	}

	status, _, stderr := runCommand(t, "generate", "--like", "a1111.txt", "-o", "output.png")
	if status != exitSuccess {
		t.Fatalf("status %d, %s", status, stderr)
	}
	assertContainsAll(t, stderr, "absent", "stands in for 65x64")
	actual := readParameters("output.png")
	if actual.Model != "Dream" || actual.Request.LoRAs != "ink:0.5" ||
		actual.Request.NoiseSource != request.PhiloxNoise {
		t.Errorf("parameters = %v, expected Dream, ink:0.5 and Philox noise", actual)
	}
}

func TestAmbiguousLoRANameWithoutAHashIsReported(t *testing.T) {
	isolateTest(t)
	for _, directory := range []string{"a", "b"} {
		loraPath := copyFile(resolveTestdata(firstLoRA), directory+"/ink.safetensors")
		mustRun(t, "generate", "a fox", "--model", resolveTestdata("tiny-sd1"), "--steps", "1", "--lora", loraPath,
			"-o", directory+".png")
	}
	writeFile("a.txt", "a fox <lora:ink:1>\nSteps: 1, Seed: 1, Model: tiny-sd1")
	_, _, stderr := runCommand(t, "generate", "--like", "a.txt")
	assertContainsAll(t, stderr, `Several LoRAs are called "ink"`)
}

func TestImportedParametersStartNoDownloadAndAccessNoPath(t *testing.T) {
	isolateTestAndHome(t)
	hubServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, httpRequest *http.Request) {
		t.Error("unexpected hub request for", httpRequest.URL)
	}))
	defer hubServer.Close()
	t.Setenv("HF_ENDPOINT", hubServer.URL)
	t.Setenv("HF_HUB_OFFLINE", "")
	req := request.DefaultRequest
	req.Prompt = "../../a <lora:owner/tag:1>"
	req.LoRAs = "owner/lora:1"
	req.VAE = "owner/vae"
	pixel := image.NewRGBA(image.Rect(0, 0, 1, 1))
	generated := gallery.GeneratedImage{Model: "owner/model", Request: req, Image: pixel}
	devicetest.Must(0, fsutil.WriteFileAtomic("eddy.png", generated.EncodePNG))
	writeFile("a1111.txt",
		req.Prompt+"\nSteps: 1, Seed: 1, VAE: owner/vae, Output: out.png, Model: "+resolveTestdata("tiny-sd2"))

	for _, path := range []string{"eddy.png", "a1111.txt"} {
		for _, command := range []string{"generate", "compare"} {
			status, _, stderr := runCommand(t, command, "--like", path)
			if status != exitUsageError || !strings.Contains(stderr, "with --model") {
				t.Errorf("%s --like %s: status %d, %s", command, path, status, stderr)
			}
			status, savedPath, stderr := runCommand(t, command, "--like", path,
				"--model", resolveTestdata("tiny-sd1"), "--steps", "1", "--size", "32", "-w", "1")
			if status != exitSuccess || filepath.Dir(savedPath) != appconfig.LoadConfig().OutputDirectory {
				t.Errorf("%s --like %s: status %d, saved %s: %s", command, path, status, savedPath, stderr)
			}
			assertContainsAll(t, stderr, "owner/tag", "owner/vae")
		}
	}
	if entries := devicetest.Must(os.ReadDir(".")); len(entries) != 2 {
		t.Errorf("the working directory contains %v, expected only the two input files", entries)
	}
}
