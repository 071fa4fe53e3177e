package models

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/models/diffusers"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/hub"
	"eddy/models/hub/hubtest"
)

// newRepoFiles returns files with distinct contents, and a model_index.json unless pipelineClass is empty.
func newRepoFiles(pipelineClass, names string) hubtest.Files {
	repo := hubtest.Files{}
	for name := range strings.FieldsSeq(names) {
		repo[name] = name
	}
	if pipelineClass != "" {
		repo[diffusers.IndexFileName] = `{"_class_name": "` + pipelineClass + `"}`
	}
	return repo
}

func startMockHub(t *testing.T, repo hubtest.Files) *hubtest.Hub {
	discoverytest.SetTempHome(t)
	return hubtest.New(t, map[string]hubtest.Files{"o/r": repo})
}

const sdRepoFileNames = `README.md all.safetensors all.ckpt safety_checker/config.json
	safety_checker/model.safetensors tokenizer/merges.txt
	unet/config.json unet/u.safetensors unet/u.fp16.safetensors unet/u.non_ema.safetensors unet/u.bin
	unet/model.onnx vae/v.safetensors`

// largeRepoFileNames covers the layouts of the SDXL, Stable Diffusion 3 and FLUX repositories.
const largeRepoFileNames = `full.safetensors ae.safetensors text_encoders/t5xxl_fp16.safetensors
	vae_1_0/v.safetensors tokenizer_2/spiece.model
	transformer/t-00001-of-00002.safetensors transformer/t-00002-of-00002.safetensors
	transformer/t.safetensors.index.json
	text_encoder_3/model-00001-of-00001.safetensors text_encoder_3/model.safetensors.index.json
	text_encoder_3/model.fp16-00001-of-00001.safetensors text_encoder_3/model.safetensors.index.fp16.json
	unet/u.safetensors unet/u.fp16.safetensors unet/model.onnx unet/model.onnx_data
	unet/openvino_model.bin vae_decoder/model.onnx`

func TestPullDownloadsOnlyRequiredFiles(t *testing.T) {
	const onnxFileNames = "unet/model.onnx unet/weights.pb vae_decoder/model.onnx text_encoder/model.onnx_data " +
		"safety_checker/model.onnx"
	const shards = "transformer/t-00001-of-00002.safetensors transformer/t-00002-of-00002.safetensors " +
		"transformer/t.safetensors.index.json"
	vae := newRepoFiles("", "diffusion_pytorch_model.safetensors diffusion_pytorch_model.bin sdxl_vae.safetensors")
	vae["config.json"] = `{"_class_name": "AutoencoderKL"}`
	for _, testCase := range []struct {
		repo                     hubtest.Files
		name, expected, repoName string
	}{
		{
			repo: newRepoFiles("StableDiffusionPipeline", sdRepoFileNames),
			name: "o/r",
			expected: "model_index.json tokenizer/merges.txt unet/config.json unet/u.fp16.safetensors " +
				"vae/v.safetensors",
			repoName: "o/r",
		},
		{
			repo:     newRepoFiles("", "a.safetensors a-Q4_0.gguf a-Q8_0.gguf"),
			name:     "o/r/a-Q8_0.gguf",
			expected: "a-Q8_0.gguf",
			repoName: "o/r/a-Q8_0.gguf",
		},
		{
			repo:     newRepoFiles("StableDiffusionPipeline", sdRepoFileNames),
			name:     "o/r/all.safetensors",
			expected: "all.safetensors",
			repoName: "o/r/all.safetensors",
		},
		{
			repo: newRepoFiles("StableDiffusionPipeline", onnxFileNames),
			name: "o/r",
			expected: "model_index.json text_encoder/model.onnx_data unet/model.onnx unet/weights.pb " +
				"vae_decoder/model.onnx",
			repoName: "o/r",
		},
		{
			repo:     newRepoFiles("", "a.safetensors a.ckpt a.yaml config.json steps/b.safetensors"),
			name:     "https://huggingface.co/o/r/tree/main",
			expected: "a.safetensors a.yaml",
			repoName: "o/r/a.safetensors",
		},
		{
			repo:     newRepoFiles("", "a.safetensors v/é+b.safetensors"),
			name:     " huggingface.co/o/r/resolve/main/v/%C3%A9%2Bb.safetensors?download=true\n",
			expected: "v/é+b.safetensors",
			repoName: "o/r/v/é+b.safetensors",
		},
		{
			repo:     newRepoFiles("", "adapter_model.safetensors adapter_config.json"),
			name:     "o/r/",
			expected: "adapter_config.json adapter_model.safetensors",
			repoName: "o/r/adapter_model.safetensors",
		},
		{
			repo:     newRepoFiles("", "net.onnx net.onnx.data net.eddy.json decoder.onnx"),
			name:     "o/r",
			expected: "decoder.onnx net.eddy.json net.onnx net.onnx.data",
			repoName: "o/r/net.onnx",
		},
		{
			repo:     newRepoFiles("StableDiffusionXLPipeline", largeRepoFileNames),
			name:     "o/r",
			expected: "model_index.json unet/u.fp16.safetensors",
			repoName: "o/r",
		},
		{
			repo:     newRepoFiles("Flux2KleinPipeline", largeRepoFileNames),
			name:     "o/r",
			expected: "model_index.json " + shards,
			repoName: "o/r",
		},
		{
			repo: newRepoFiles("StableDiffusion3Pipeline", largeRepoFileNames),
			name: "o/r",
			expected: "model_index.json text_encoder_3/model.fp16-00001-of-00001.safetensors " +
				"text_encoder_3/model.safetensors.index.fp16.json " + shards,
			repoName: "o/r",
		},
		{repo: vae, name: "o/r", expected: "config.json diffusion_pytorch_model.safetensors", repoName: "o/r"},
	} {
		server := startMockHub(t, testCase.repo)
		path, err := newTestLoader().Locator().PullFromHub(t.Context(), testCase.name, nil)
		repoName, _ := hub.ResolveRepoName(path)
		actual := server.DrainRequestedFiles()
		if err != nil || actual != testCase.expected || repoName != testCase.repoName {
			t.Errorf("%s: fetched %s into %s, %v; expected %s", testCase.name, actual, path, err, testCase.expected)
		}
		if cachedPath, ok := newTestLoader().Locator().FindCachedPath(testCase.name); !ok || cachedPath != path {
			t.Errorf("%s is found at %q, not %s", testCase.name, cachedPath, path)
		}
	}
}

func TestUnsupportedRepoIsRejectedBeforeWeightsAreDownloaded(t *testing.T) {
	llm := newRepoFiles("", "model-00001-of-00002.safetensors")
	llm["config.json"] = `{"architectures": ["LlamaForCausalLM"]}`
	for _, testCase := range []struct {
		repo           hubtest.Files
		name, expected string
	}{
		{
			newRepoFiles("", "a.safetensors b.safetensors"),
			"o/r",
			"choose one:\n  o/r/a.safetensors\n  o/r/b.safetensors",
		},
		{newRepoFiles("", "a.ckpt a.safetensors"), "o/r/a.ckpt", "choose one:\n  o/r/a.safetensors"},
		{newRepoFiles("", "a.ckpt"), "o/r", "pickle"},
		{newRepoFiles("StableDiffusionPipeline", "unet/u.safetensors vae/v.bin"), "o/r", "pickle"},
		{newRepoFiles("KandinskyPipeline", sdRepoFileNames), "o/r", "o/r is a"},
		{llm, "o/r", "o/r contains a network that is not"},
		{newRepoFiles("", "a.safetensors"), "https://huggingface.co/o/r/blob/old/a.safetensors", "main branch"},
		{newRepoFiles("", "a.safetensors"), "o/r/../a.safetensors", "not on Hugging Face"},
		{newRepoFiles("", "huge.safetensors"), "o/r", "free up disk space"},
	} {
		server := startMockHub(t, testCase.repo)
		server.SizeOverrides = map[string]int64{"huge.safetensors": 1 << 60}
		_, err := newTestLoader().Locator().PullFromHub(t.Context(), testCase.name, nil)
		if !errorContains(err, testCase.expected) || strings.Contains(server.DrainRequestedFiles(), "safetensors") {
			t.Errorf("%s: error = %v, expected %q and no weights", testCase.name, err, testCase.expected)
		}
	}
}

func TestCachedFilesAreReusedAfterNewCommit(t *testing.T) {
	server := startMockHub(t, newRepoFiles("StableDiffusionPipeline", sdRepoFileNames))
	must(newTestLoader().Locator().PullFromHub(t.Context(), "o/r/unet/u.safetensors", nil))
	must(newTestLoader().Locator().PullFromHub(t.Context(), "o/r/all.safetensors", nil))
	server.Commit = strings.Repeat("2", 40)
	server.DrainRequestedFiles()
	must(newTestLoader().Locator().PullFromHub(t.Context(), "o/r", nil))
	_, ok := newTestLoader().Locator().FindCachedPath("o/r/all.safetensors")
	if !ok || strings.Contains(server.DrainRequestedFiles(), "unet/u.") {
		t.Errorf("the earlier file is cached: %v; if so, the U-Net was downloaded again", ok)
	}
}

func TestLoadModelDownloadsMissingFiles(t *testing.T) {
	repo := hubtest.Files{}
	for name, file := range devicetest.LoadMapFS(fluxDirectories["tiny-flux"]) {
		repo[name] = string(file.Data)
	}
	server := startMockHub(t, repo)
	ignoreStatus := func(string) {}
	const weightsPath = "vae/diffusion_pytorch_model.safetensors"
	must(newTestLoader().Locator().PullFromHub(t.Context(), "o/r/"+weightsPath, nil))
	model := must(newTestLoader().LoadModel(t.Context(), "o/r", device.NewCPU(), ignoreStatus))
	if model.Info().Name != "o/r" {
		t.Errorf("name = %q, expected o/r", model.Info().Name)
	}
	snapshot, _ := newTestLoader().Hub.FindCachedSnapshot("o/r")
	must(0, os.Remove(fsutil.NewOSDirectory(snapshot).JoinPath(weightsPath)))
	items, _ := newTestLoader().ListInstalled(t.Context())
	if len(items) != 1 || !newTestLoader().InspectModel(items[0]).IsPartialDownload {
		t.Errorf("%+v is not listed as partial", items)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err := newTestLoader().LoadModel(t.Context(), "o/r", device.NewCPU(), ignoreStatus)
	if !errorContains(err, filepath.FromSlash(weightsPath)+" is missing") {
		t.Errorf("offline: error = %v", err)
	}
	t.Setenv("HF_HUB_OFFLINE", "")
	discoverytest.WriteFile(t, snapshot, "vae/diffusion_pytorch_model.bin", "a pickle")
	must(0, newTestLoader().EnsureDownloaded(t.Context(), "o/r", ignoreStatus))
	t.Setenv("HF_HUB_OFFLINE", "1")
	server.DrainRequestedFiles()
	must(newTestLoader().LoadModel(t.Context(), "https://huggingface.co/o/r", device.NewCPU(), ignoreStatus))
}

func TestEnsureDownloadedFetchesOnlyUncachedHubReferences(t *testing.T) {
	files := hubtest.Files{"ink.safetensors": discoverytest.EncodeSafetensors(discoverytest.LoRAShapes)}
	server := startMockHub(t, files)
	loraDirectory := appconfig.LoadConfig().LoRADirectory()
	discoverytest.WriteSafetensors(t, loraDirectory, "styles/ink.safetensors", discoverytest.LoRAShapes)
	for _, name := range []string{
		"ink",
		"styles/ink",
		"styles/typo",
		"testdata/typo.safetensors",
		"o/r",
		"o/r",
		"o/r/ink.safetensors",
	} {
		if err := newTestLoader().EnsureDownloaded(t.Context(), name, func(string) {}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if requestedFiles := server.DrainRequestedFiles(); requestedFiles != "ink.safetensors" {
		t.Errorf("fetched %s", requestedFiles)
	}
	must(newTestLoader().Locator().ResolveItem(discovery.LoRA, "https://huggingface.co/o/r/blob/main/ink.safetensors"))
}
