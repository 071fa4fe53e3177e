package cli

import (
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
)

func TestInvalidCommandLinesFailBeforeWeightConversion(t *testing.T) {
	isolateTest(t)
	writeFile("file", "")
	expectedMessagesByStatus := map[int]map[string]string{
		exitUsageError: {
			"generate -w NaN":                           "from -100 to 100",
			"generate --steps 0":                        "from 1 to 10000",
			"generate --steps 1000000000":               "from 1 to 10000",
			"generate --size 100000x100000":             "from 16 to 16384",
			"generate --size 50x50":                     "try 48x48",
			"generate --count 0":                        "count must be",
			"generate --sampler fast":                   "one of euler, heun",
			"generate --device tpu":                     "choose auto",
			"generate -o fox.jpg":                       ".png",
			"generate a fox":                            "in quotes",
			"generate --color red":                      "--help",
			"genrate":                                   "generate",
			"info":                                      "expected one image or model",
			"setup rocm":                                "rocm",
			"compare -w 1,x":                            `not "x"`,
			"compare --rows seed":                       "SETTING=LIST",
			"compare --rows steps=1,2 --steps 3":        "both alone and as a list",
			"compare --rows w=1,2 -w 3":                 "varied twice",
			"compare -w 2 -w 3":                         "varied twice",
			"compare --seeds=":                          "has 0 values",
			"compare --rows size=48,50":                 "try 48x48",
			"compare --seeds 0-99999 --rows steps=1-99": "at most 1000000",
			"compare --shard 1/2":                       "needs --cells",
			"compare --shard 3/2 --cells out":           "from 0 to N",
			"compare --prompts file":                    "holds no prompt",
		},
		exitFailure: {
			"compare --seeds 0-9999":       "grid",
			"compare --prompts absent.txt": "absent.txt",
			"compare --cells file/out":     "cannot write in",
			"generate -o file/fox.png":     "cannot write in file",
			"generate --model nowhere":     "no such file or directory as nowhere",
			"generate --device cuda:99":    "eddy setup cuda",
			"info absent.png":              "absent.png",

			"generate -o " + strings.Repeat("x", 300) + ".png": "choose another name",
		},
	}
	for expectedStatus, expectedMessages := range expectedMessagesByStatus {
		for commandLine, expectedMessage := range expectedMessages {
			status, stdout, stderr := runCommand(t, strings.Fields(commandLine)...)
			if status != expectedStatus || stdout != "" || !strings.Contains(stderr, expectedMessage) {
				t.Errorf("%.40s: status %d, stdout %q, stderr %q; expected status %d and %q",
					commandLine, status, stdout, stderr, expectedStatus, expectedMessage)
			}
		}
	}
	if isDirectory(appconfig.LoadConfig().CacheDirectory) {
		t.Error("the cache directory exists, expected no weight conversion")
	}
}

func TestCommandsUseTheConfiguredDefaults(t *testing.T) {
	isolateTest(t)
	outputDirectory := t.TempDir()
	preferences := appconfig.Preferences{OutputDirectory: outputDirectory, MemoryBudget: "0.5"}
	devicetest.Must(0, appconfig.NewPreferencesStore(appconfig.LoadConfig().ConfigDirectory).Save(preferences))
	if path := mustRun(t, "generate", "a fox", "--steps", "1"); !strings.HasPrefix(path, outputDirectory) {
		t.Errorf("path = %s, expected one in %s", path, outputDirectory)
	}
	assertContainsAll(t, mustRun(t, "generate", "--help"), `(default "0.5")`)
}

func TestHelpUsesStandardTerms(t *testing.T) {
	isolateTest(t)
	generationTerms := []string{
		"image", "CFG scale (w)", "img2img", "Denoising strength", "inpainting", "Hires fix", "checkpoint", "VRAM",
	}
	for command, expectedTerms := range map[string][]string{
		"generate": append([]string{"txt2img"}, generationTerms...),
		"compare":  append([]string{"X/Y plot"}, generationTerms...),
		"bench":    generationTerms,
		"train":    {"dataset", "learning rate", "checkpoint", "VRAM"},
	} {
		assertContainsAll(t, mustRun(t, command, "--help"), expectedTerms...)
	}
}
