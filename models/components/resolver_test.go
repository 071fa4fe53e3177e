package components_test

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models"
	"eddy/models/catalog"
	"eddy/models/components"
	"eddy/models/diffusers"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/flux1"
	"eddy/models/flux2"
	"eddy/models/hub"
	"eddy/models/hub/hubtest"
	"eddy/models/locator"
	"eddy/models/sd3"
	"eddy/models/stablediffusion"
)

var (
	fluxVAE = components.Requirement{Source: flux1.Spec.VAESource, ChannelCount: 16}
	sdxlVAE = components.Requirement{Source: stablediffusion.SelectVAESource(stablediffusion.SDXLName), ChannelCount: 4}
	t5XXL   = components.Requirement{Source: components.T5XXL, ChannelCount: 4096}
	clipL   = components.Requirement{Source: components.CLIPL, ChannelCount: 768}
	qwen4B  = components.Requirement{Source: components.Qwen4B, ChannelCount: 2560}
)

const checkpointDigest = "checkpoint"

func withTensor(shapes discoverytest.Shapes, name string, shape ...int) discoverytest.Shapes {
	shapes = maps.Clone(shapes)
	shapes[name] = shape
	return shapes
}

func resolveComponents(path, selectedVAE string, requirements ...components.Requirement) (engine.ModelInfo, error) {
	info := engine.ModelInfo{
		ComputeDigest: func() (string, error) { return checkpointDigest, nil },
		Defaults:      request.Request{VAE: selectedVAE},
	}
	for i := range requirements {
		requirements[i].Destination = new(weights.Source)
	}
	err := components.Resolve(newLocator(), path, &info, requirements...)
	return info, err
}

// newPipelineFiles returns a diffusers directory in the search path that has one component.
func newPipelineFiles(className, component, baseName, content string) hubtest.Files {
	return hubtest.Files{
		"search/p/" + diffusers.IndexFileName:                     `{"_class_name": "` + className + `"}`,
		"search/p/" + component + "/config.json":                  "{}",
		"search/p/" + component + "/" + baseName + ".safetensors": content,
	}
}

func TestResolveSelectsComponentsByContent(t *testing.T) {
	encode := discoverytest.EncodeSafetensors
	t5Shapes := discoverytest.NewT5Shapes(4096)
	clipShapes := discoverytest.NewCLIPShapes(768)
	qwenShapes := discoverytest.NewQwen3Shapes(2560)
	t5 := encode(t5Shapes)
	clip := encode(clipShapes)
	vae4 := encode(discoverytest.VAEShapes)
	vae16 := encode(discoverytest.NewVAEShapes(16))
	sd1VAE := encode(discoverytest.VAEShapes, "modelspec.architecture", "stable-diffusion-v1/vae")
	umt5 := encode(withTensor(t5Shapes, "encoder.block.1.layer.0.SelfAttention.relative_attention_bias.weight", 1, 1))
	longCLIP := encode(withTensor(clipShapes, "text_model.embeddings.position_embedding.weight", 248, 1))
	gemma := encode(withTensor(qwenShapes, "model.layers.0.pre_feedforward_layernorm.weight", 1))
	const modelDirectory = "app/models/unet/new/"
	for name, testCase := range map[string]struct {
		requirement components.Requirement
		files       hubtest.Files
		expected    string // a substring of the warnings or the error; a suffix of the warnings if it ends in "."
	}{
		"beside the checkpoint under any name": {
			requirement: t5XXL,
			files:       hubtest.Files{modelDirectory + "x.sft": t5, "app/models/clip/t5xxl.safetensors": t5},
			expected:    "new/x.sft.",
		},
		"in ComfyUI's directory": {
			requirement: t5XXL,
			files:       hubtest.Files{"app/models/text_encoders/a/x.sft": t5, "search/t5xxl.sft": t5},
			expected:    "a/x.sft.",
		},
		"in A1111's directory": {
			requirement: fluxVAE,
			files: hubtest.Files{
				"app/models/VAE/x.sft": encode(discoverytest.NewVAEShapes(16), "modelspec.architecture", "Flux.1-AE"),
			},
			expected: "VAE/x.sft.",
		},
		"name alone does not match": {
			requirement: t5XXL,
			files: hubtest.Files{
				modelDirectory + "t5xxl.sft":      clip,
				modelDirectory + "t5xxl_fp16.sft": encode(discoverytest.NewT5Shapes(1024)),
			},
			expected: "lacks its T5-XXL text encoder;",
		},
		"UMT5 is rejected": {
			requirement: t5XXL,
			files: hubtest.Files{
				modelDirectory + "x.sft": umt5,
			},
			expected: "lacks its",
		},
		"Long-CLIP is rejected": {
			requirement: clipL,
			files: hubtest.Files{
				modelDirectory + "x.sft": longCLIP,
			},
			expected: "lacks its",
		},
		"Gemma is rejected": {
			requirement: qwen4B,
			files: hubtest.Files{
				modelDirectory + "q.sft": encode(qwenShapes),
				modelDirectory + "g.sft": gemma,
			},
			expected: "q.sft.",
		},
		"standard name is preferred": {
			requirement: clipL,
			files: hubtest.Files{
				modelDirectory + "ViT-L-tuned.sft": encode(withTensor(clipShapes, "more", 9)),
				modelDirectory + "clip_l.sft":      clip,
			},
			expected: "clip_l.sft.",
		},
		"larger file is preferred": {
			requirement: t5XXL,
			files: hubtest.Files{
				modelDirectory + "t5xxl_a.sft": t5,
				modelDirectory + "t5xxl_b.sft": encode(withTensor(t5Shapes, "more", 9)),
			},
			expected: "t5xxl_b.sft.",
		},
		"inside a pipeline": {
			requirement: t5XXL,
			files: newPipelineFiles("StableDiffusion3Pipeline", "text_encoder_3",
				diffusers.TransformersBaseName, t5),
			expected: "p/text_encoder_3.",
		},
		"fine-tuned CLIP is rejected": {
			requirement: clipL,
			files: newPipelineFiles("StableDiffusionPipeline", "text_encoder",
				diffusers.TransformersBaseName, clip),
			expected: "lacks its",
		},
		"VAE of a pipeline of the same family": {
			requirement: fluxVAE,
			files:       newPipelineFiles("FluxPipeline", "vae", diffusers.WeightsBaseName, vae16),
			expected:    "p/vae.",
		},
		"VAE of a pipeline of another family": {
			requirement: fluxVAE,
			files:       newPipelineFiles("StableDiffusion3Pipeline", "vae", diffusers.WeightsBaseName, vae16),
			expected:    "lacks its VAE;",
		},
		"VAE rejected by config": {
			requirement: sdxlVAE,
			files: hubtest.Files{
				"search/xl/config.json": `{"_class_name": "AutoencoderKL", "scaling_factor": 0.18215}`,

				"search/xl/" + diffusers.WeightsBaseName + ".safetensors": vae4,
			},
			expected: "lacks its VAE;",
		},
		"VAE rejected by header": {
			requirement: sdxlVAE,
			files: hubtest.Files{
				modelDirectory + "xl.sft": sd1VAE,
			},
			expected: "lacks its VAE;",
		},
		"VAE rejected by name": {
			requirement: fluxVAE,
			files:       hubtest.Files{modelDirectory + "sd35_vae.sft": vae16},
			expected:    "lacks its VAE;",
		},
		"file name breaks a tie": {
			requirement: fluxVAE,
			files:       hubtest.Files{modelDirectory + "a.sft": vae16, "search/ae.sft": vae16},
			expected:    "ae.sft. Its content does not say",
		},
		"directory name breaks a tie": {
			requirement: fluxVAE,
			files:       hubtest.Files{"search/SD3/a.sft": vae16, "search/Flux/b.sft": vae16},
			expected:    "b.sft. Its content does not say",
		},
		"unverified VAE gives a warning": {
			requirement: sdxlVAE,
			files:       hubtest.Files{modelDirectory + "a.sft": vae4, modelDirectory + "copy.sft": vae4},
			expected:    "a.sft. Its content does not say",
		},
		"two unverified VAEs are ambiguous": {
			requirement: sdxlVAE,
			files: hubtest.Files{
				modelDirectory + "a.sft": vae4,
				modelDirectory + "b.sft": encode(withTensor(discoverytest.VAEShapes, "more", 1)),
			},
			expected: "give it with --vae",
		},
		"unpublished width": {
			requirement: components.Requirement{Source: components.T5XXL, ChannelCount: 20},
			expected:    "lacks its T5 text encoder of width 20;",
		},
	} {
		discoverytest.SetTempHome(t)
		root := t.TempDir()
		discoverytest.WriteFile(t, root, "search/empty", "")
		must(newLocator().AddSearchPath(filepath.Join(root, "search")))
		for name, content := range testCase.files {
			discoverytest.WriteFile(t, root, name, content)
		}
		modelPath := discoverytest.WriteFile(t, root, modelDirectory+"model.sft", "")
		info, err := resolveComponents(modelPath, "", testCase.requirement)
		actual := filepath.ToSlash(strings.Join(info.Warnings, ""))
		if err != nil {
			actual = err.Error()
		}
		expectsSuffix := err == nil && strings.HasSuffix(testCase.expected, ".")
		if !strings.Contains(actual, testCase.expected) ||
			expectsSuffix && !strings.HasSuffix(actual, testCase.expected) {
			t.Errorf("%s: %q, expected %q", name, actual, testCase.expected)
		}
	}
}

func TestSD1VAEIsIdentifiedUnderAnyName(t *testing.T) {
	pretrainedVAE := openPretrainedVAE(t)
	discoverytest.SetTempHome(t)
	directory := t.TempDir()
	tensors := map[string]tensor.Tensor{}
	for _, name := range []string{
		"decoder.conv_in.weight", "decoder.up_blocks.0.resnets.0.norm1.bias", "quant_conv.bias",
	} {
		tensors[name] = must(pretrainedVAE.Read(name))
	}
	vaePath := filepath.Join(directory, "sdxl_vae.safetensors")
	must(0, fsutil.WriteFileAtomic(vaePath, weights.EncodeSafetensors(tensors, nil)))
	if _, err := resolveComponents(filepath.Join(directory, "m"), "", sdxlVAE); err == nil {
		t.Error("the Stable Diffusion 1 VAE was selected for SDXL")
	}
	sd2VAE := components.Requirement{Source: stablediffusion.SelectVAESource(stablediffusion.SD2Name), ChannelCount: 4}
	if _, err := resolveComponents(filepath.Join(directory, "m"), "", sd2VAE); err != nil {
		t.Error(err)
	}
}

func openPretrainedVAE(t *testing.T) weights.Source {
	source, err := weights.Open(fsutil.NewOSDirectory("../../build/models/sd-vae-ft-mse"), diffusers.WeightsBaseName)
	if err != nil {
		t.Fatal("stabilityai/sd-vae-ft-mse is missing; `make test-dependencies` downloads it")
	}
	return source
}

func TestCachedChatModelIsNotUsedAsTextEncoder(t *testing.T) {
	discoverytest.SetTempHome(t)
	repo := hubtest.Files{
		diffusers.ConfigFileName: `{"architectures": ["Qwen3ForCausalLM"], "hidden_size": 2560}`,
		"model.safetensors":      discoverytest.EncodeSafetensors(discoverytest.NewQwen3Shapes(2560)),
	}
	hubtest.New(t, map[string]hubtest.Files{"Qwen/Qwen3-4B-Instruct": repo, "Qwen/Qwen3-4B": repo})
	for i, name := range []string{"Qwen/Qwen3-4B-Instruct", "Qwen/Qwen3-4B"} {
		remote := must(hub.NewClientFromEnvironment().ListRepoFiles(t.Context(), name))
		must(remote.DownloadFiles(t.Context(), slices.Collect(maps.Keys(repo)), nil))
		info, err := resolveComponents(filepath.Join(t.TempDir(), "m"), "", qwen4B)
		if expectsMatch := i == 1; (err == nil) != expectsMatch {
			t.Errorf("with %s: %v, %v", name, info.Warnings, err)
		}
	}
}

func TestSelectedVAETakesPrecedenceAndChangesDigest(t *testing.T) {
	discoverytest.SetTempHome(t)
	modelPath := discoverytest.WriteSafetensors(t, t.TempDir(), "model.sft", nil)
	discoverytest.WriteSafetensors(t, filepath.Dir(modelPath), "sdxl_vae.sft", discoverytest.VAEShapes)
	selectedShapes := withTensor(discoverytest.VAEShapes, "more", 1)
	selectedPath := discoverytest.WriteSafetensors(t, t.TempDir(), "sd15.sft", selectedShapes)
	defaultInfo := must(resolveComponents(modelPath, "", sdxlVAE))
	selectedInfo := must(resolveComponents(modelPath, selectedPath, sdxlVAE))
	if !strings.HasSuffix(selectedInfo.Warnings[0], selectedPath+".") {
		t.Error(selectedInfo.Warnings)
	}
	_, err := resolveComponents(modelPath, selectedPath, fluxVAE)
	if err == nil || !strings.Contains(err.Error(), "other latents") {
		t.Errorf("with too few channels: %v", err)
	}
	defaultDigest := must(defaultInfo.ComputeDigest())
	selectedDigest := must(selectedInfo.ComputeDigest())
	if defaultDigest == selectedDigest || defaultDigest == checkpointDigest {
		t.Errorf("digests = %s and %s, expected each to include its VAE", defaultDigest, selectedDigest)
	}
}

func TestEachSuggestedDownloadSatisfiesItsRequirement(t *testing.T) {
	requirements := []components.Requirement{clipL, t5XXL, {Source: components.CLIPG, ChannelCount: 1280}, qwen4B}
	shapes := []discoverytest.Shapes{
		discoverytest.NewCLIPShapes(768),
		discoverytest.NewT5Shapes(4096),
		discoverytest.NewCLIPShapes(1280),
		discoverytest.NewQwen3Shapes(2560),
	}
	for _, source := range []components.Source{
		stablediffusion.SelectVAESource(stablediffusion.SDXLName),
		flux2.Spec.VAESource,
		flux1.Spec.VAESource,
		sd3.Spec.VAESource,
		stablediffusion.SelectVAESource(stablediffusion.SD1Name),
	} {
		requirements = append(requirements, components.Requirement{Source: source, ChannelCount: source.ChannelCount})
		shapes = append(shapes, discoverytest.NewVAEShapes(source.ChannelCount))
	}
	repos := map[string]hubtest.Files{}
	const weightsSuffix = "/" + diffusers.WeightsBaseName + ".safetensors"
	for i, requirement := range requirements {
		segments := strings.SplitN(requirement.Source.Name+weightsSuffix, "/", 3)
		repo := segments[0] + "/" + segments[1]
		file := strings.TrimSuffix(segments[2], weightsSuffix)
		if !diffusers.SafetensorsPattern.MatchString(file) {
			file = segments[2]
		}
		repos[repo] = hubtest.Files(maps.Collect(maps.All(repos[repo])))
		repos[repo][file] = discoverytest.EncodeSafetensors(shapes[i])
		if diffusers.NetworkFilePattern.MatchString(filepath.Base(file)) {
			config := `{"architectures": ["CLIPTextModelWithProjection"]}`
			if requirement.Source.Kind == discovery.VAE {
				config = `{"_class_name": "AutoencoderKL"}`
			}
			repos[repo][filepath.ToSlash(filepath.Join(filepath.Dir(file), diffusers.ConfigFileName))] = config
		}
	}
	discoverytest.SetTempHome(t)
	server := hubtest.New(t, repos)
	modelPath := filepath.Join(t.TempDir(), "m")
	_, err := resolveComponents(modelPath, "", requirements...)
	missing, _ := errors.AsType[components.MissingComponentsError](err)
	if len(missing.Downloads) != len(requirements) || server.DrainRequestedFiles() != "" {
		t.Fatalf("error = %v, expected %d downloads and no request", err, len(requirements))
	}
	for _, entry := range missing.Downloads {
		size := catalog.FormatBytes(entry.DownloadBytes)
		expected := "eddy models pull " + entry.Name + "  # " + size + " download, " + entry.License
		if !strings.Contains(err.Error(), expected) {
			t.Errorf("%v does not suggest %v", err, entry)
		}
		must(newLocator().PullFromHub(t.Context(), entry.Name, nil))
	}
	for i, warning := range must(resolveComponents(modelPath, "", requirements...)).Warnings {
		fields := strings.Fields(warning)
		path := strings.TrimSuffix(fields[len(fields)-1], ".")
		if !strings.HasPrefix(requirements[i].Source.Name, path) || slices.Contains(fields, "garbled,") {
			t.Errorf("for %s: %s", requirements[i].Source.Name, warning)
		}
	}
}

func must[T any](value T, err error) T { return devicetest.Must(value, err) }

func newLocator() locator.Locator { return models.NewLoader(nil, appconfig.LoadConfig()).Locator() }
