package models

import (
	"context"
	"image"
	"os"
	"slices"
	"testing"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/graph"
	"eddy/engine/modelcache"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/engine/sampling"
	"eddy/engine/tensor"
	"eddy/models/ddpm"
	"eddy/models/featurecache"
	"eddy/models/flowpipeline"
	"eddy/models/runner"
	"eddy/models/stablediffusion"
)

const tinyDDPMPath = "unet/testdata/tiny-ddpm"

// newCachingRequest returns a request that caches features in every family. settings alternates keys and values.
func newCachingRequest(model engine.Model, settings ...string) request.Request {
	req := model.Info().Defaults
	req.Prompt = "a fox"
	req.GuidanceScale = 2
	req.Sampler = "euler-a"
	req.Steps = 20
	req.Fast = true
	return applySettings(model.Info().ResetUnsupportedSettings(req), settings...)
}

// getDenoisingNetwork returns the field of m that holds its denoising network.
func getDenoisingNetwork(model engine.Model) *runner.Runner {
	switch model := model.(type) {
	case *stablediffusion.Model:
		return &model.UNet
	case *ddpm.Model:
		return &model.UNet
	default:
		return &model.(*flowpipeline.Model).Transformer
	}
}

// A cachingFixture is a model with a staged denoising network, and the arguments of an evaluation.
type cachingFixture struct {
	t             *testing.T
	model         engine.Model
	network       *featurecache.StagedNetwork
	conditionings []engine.Conditioning
	level         sampling.NoiseLevel
}

func newCachingFixture(t *testing.T, path string, dev *device.Device, settings ...string) cachingFixture {
	base := loadTestModel[engine.Model](t, Loader{}, path, dev)
	req := newCachingRequest(base, settings...)
	fixture := cachingFixture{t: t, model: must(base.WithOverrides(req))}
	fixture.network = (*getDenoisingNetwork(fixture.model)).(*featurecache.StagedNetwork)
	fixture.level = fixture.model.PlanSampling(req).DefaultLevels[req.Steps*3/4]
	unconditional := must(fixture.model.EncodeConditioning(t.Context(), engine.ConditioningInput{}))
	fixture.conditionings = []engine.Conditioning{unconditional}
	if !fixture.model.Info().Unconditional {
		input := engine.ConditioningInput{Prompt: req.Prompt}
		conditioning := must(fixture.model.EncodeConditioning(t.Context(), input))
		fixture.conditionings = append(fixture.conditionings, conditioning)
	}
	return fixture
}

func (f cachingFixture) sampleNoise(seed uint64, imageCount int) tensor.Tensor {
	return tensor.NewTorchCPUGenerator(seed).SampleNormal(imageCount, 8, 12, f.model.Info().LatentChannels)
}

func (f cachingFixture) newCachingDenoiser(imageCount int) func(x tensor.Tensor) tensor.Tensor {
	scope := &engine.CacheScope{ImageCount: imageCount, GuidanceScale: 1}
	f.t.Cleanup(scope.Close)
	denoise := f.model.(engine.FeatureCachingModel).NewCachingDenoiser(scope, f.conditionings...)
	return func(x tensor.Tensor) tensor.Tensor { return must(denoise(f.t.Context(), x, f.level)) }
}

func (f cachingFixture) denoiseUnsplit(x tensor.Tensor) tensor.Tensor {
	network := getDenoisingNetwork(f.model)
	*network = f.network.Runner
	defer func() { *network = f.network }()
	return must(f.model.NewDenoiser(f.conditionings...)(f.t.Context(), x, f.level))
}

func runOnEachFamily(t *testing.T, test func(t *testing.T, path string, dev *device.Device)) {
	paths := []string{tinyDDPMPath, zImageDirectory, krea2Directory}
	for _, name := range slices.Concat(tinySDNames, tinyTransformerNames) {
		paths = append(paths, "testdata/"+name)
	}
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		for _, path := range paths {
			t.Run(path, func(t *testing.T) { test(t, path, dev) })
		}
	})
}

// assertSameResult allows for rounding, since ONNX Runtime fuses no operators across a stage boundary.
func assertSameResult(t *testing.T, dev *device.Device, description string, actual, expected tensor.Tensor) {
	t.Helper()
	tolerance := 1e-6
	if dev.IsGPU {
		tolerance = devicetest.MismatchThreshold
	}
	if relativeError := tensor.ComputeRelativeError(actual, expected); relativeError > tolerance {
		t.Errorf("%s: relative error = %.1e, expected at most %.0e", description, relativeError, tolerance)
	}
}

func TestFeatureCacheRunsTheBodyOnlyAfterALargeChange(t *testing.T) {
	runOnEachFamily(t, func(t *testing.T, path string, dev *device.Device) {
		fixture := newCachingFixture(t, path, dev)
		denoise := fixture.newCachingDenoiser(1)
		first := fixture.sampleNoise(1, 1)
		distant := fixture.sampleNoise(2, 1).Scale(4)
		assertSameResult(t, dev, "empty cache", denoise(first), fixture.denoiseUnsplit(first))

		body := fixture.network.Body
		fixture.network.Body = device.Stage{} // running it would panic
		nearby := tensor.AddScaled(1, first, 0.002, distant)
		relativeError := tensor.ComputeRelativeError(denoise(nearby), fixture.denoiseUnsplit(nearby))
		if relativeError > 0.02 {
			t.Errorf("relative error with a reused feature = %.1e, expected at most 0.02", relativeError)
		}

		fixture.network.Body = body
		assertSameResult(t, dev, "stale cache", denoise(distant), fixture.denoiseUnsplit(distant))
	})
}

func TestStagesPartitionTheWeights(t *testing.T) {
	runOnEachFamily(t, func(t *testing.T, path string, dev *device.Device) {
		network := newCachingFixture(t, path, dev).network
		sum := network.Head.ParameterCount() + network.Body.ParameterCount() + network.Tail.ParameterCount()
		if sum != network.ParameterCount() {
			t.Errorf("the stages have %d parameters, expected %d", sum, network.ParameterCount())
		}
		sizes := graph.SymbolValues{"batch": 1, "prompts": 2, "rows": 8, "columns": 8, "tokens": 8}
		staged := network.EstimateMemory(sizes)
		unsplit := network.Runner.EstimateMemory(sizes)
		if staged <= unsplit {
			t.Errorf("memory estimate = %.0f bytes, expected more than the unsplit network's %.0f", staged, unsplit)
		}
	})
}

func TestStagesHaveTheRequestsLoRAAndQuantization(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	dev := device.NewCPU()
	for _, name := range []string{"tiny-sdxl", "tiny-flux1"} {
		for _, bits := range []string{"auto", "8"} {
			lora := formatLoRASetting(name, "kohya", "1")
			fixture := newCachingFixture(t, "testdata/"+name, dev, "lora", lora, "weights", bits)
			x := fixture.sampleNoise(1, 1)
			assertSameResult(t, dev, name+" "+bits, fixture.newCachingDenoiser(1)(x), fixture.denoiseUnsplit(x))
		}
	}
}

func TestEachImageOfABatchHasASeparateCacheEntry(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	fixture := newCachingFixture(t, tinyDDPMPath, device.NewCPU())
	first := fixture.sampleNoise(1, 3)
	offset := fixture.sampleNoise(2, 3)
	var rows []tensor.Tensor
	for row, distance := range []float64{0.01, 4, 0.01} { // only the second feature becomes stale
		rows = append(rows, tensor.AddScaled(1, first.SelectSample(row), distance, offset.SelectSample(row)))
	}
	denoiseBatch := fixture.newCachingDenoiser(len(rows))
	denoiseBatch(first)
	batched := denoiseBatch(tensor.ConcatBatch(rows...))
	for row, x := range rows {
		denoiseAlone := fixture.newCachingDenoiser(1)
		denoiseAlone(first.SelectSample(row))
		relativeError := tensor.ComputeRelativeError(batched.SelectSample(row), denoiseAlone(x))
		if relativeError > 1e-5 {
			t.Errorf("row %d differs from the same image alone by %.1e", row, relativeError)
		}
		isReused := tensor.ComputeRelativeError(batched.SelectSample(row), fixture.denoiseUnsplit(x)) > 1e-5
		if isReused != (row != 1) {
			t.Errorf("row %d: feature reused = %v", row, isReused)
		}
	}
}

func TestNetworksAreSplitOnlyWhereCachingCanSaveWork(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	for _, testCase := range []struct {
		path, setting, value string
		isStaged             bool
	}{
		{path: "testdata/tiny-flux1", setting: "sampler", value: "euler", isStaged: true},
		{path: "testdata/tiny-flux1", setting: "steps", value: "8", isStaged: false},
		{path: "testdata/tiny-flux1", setting: "guidance", value: "7", isStaged: false},
		{path: "testdata/tiny-flux1", setting: "fast", value: "off", isStaged: false},
		{path: "testdata/tiny-sd1", setting: "sampler", value: "euler", isStaged: false},
		{path: tinyDDPMPath, setting: "sampler", value: "ddim", isStaged: false},
	} {
		model := loadTestModel[engine.Model](t, Loader{}, testCase.path, device.NewCPU())
		overridden := must(model.WithOverrides(newCachingRequest(model, testCase.setting, testCase.value)))
		_, isStaged := (*getDenoisingNetwork(overridden)).(*featurecache.StagedNetwork)
		if isStaged != testCase.isStaged {
			t.Errorf("%+v: staged = %v", testCase, isStaged)
		}
	}
}

// The sampler adds noise, so no evaluation is extrapolated.
func TestFeatureCachingApproximatesExactImageOfBuiltInModel(t *testing.T) {
	devicetest.RunOnEachDevice(t, func(t *testing.T, dev *device.Device) {
		model := loadMMDiTFromFS(t, os.DirFS(fluxDirectories["starter"]), dev)
		exact := generateTestImage(t, model, newCachingRequest(model, "fast", "off"))
		fast := generateTestImage(t, model, newCachingRequest(model))
		if psnr := devicetest.ComputePSNR(fast, exact); psnr < 30 || psnr > 90 {
			t.Errorf("PSNR = %.0f dB, expected 30 to 90", psnr)
		}
	})
}

// A sweep reuses first steps, and computes both guidance branches at every scale in order to display them.
func TestFeatureCachingGivesTheSameImageAloneAndInASweep(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	loader := Loader{BuiltInFS: os.DirFS(fluxDirectories["starter"])}
	cache := modelcache.ModelCache{Loader: func(_ context.Context, name string, _ func(string)) (engine.Model, error) {
		return loader.LoadModelOffline(name, device.NewCPU())
	}}
	defer cache.Close()
	alone := loadMMDiTFromFS(t, loader.BuiltInFS, device.NewCPU())
	inSweep := must(cache.ActivateModel(t.Context(), BuiltInModelName))
	for _, settings := range [][]string{{"guidance", "0"}, {"guidance", "1"}, {"interval", "0.1-0.6"}} {
		generateWithCallbacks := func(model engine.Model, callbacks pipeline.Callbacks) image.Image {
			return must(pipeline.GenerateImage(t.Context(), model, newCachingRequest(model, settings...), callbacks))
		}
		expected := generateWithCallbacks(alone, pipeline.Callbacks{})
		actual := generateWithCallbacks(inSweep, pipeline.Callbacks{OnStep: func(pipeline.StepState) {}})
		if psnr := devicetest.ComputePSNR(actual, expected); psnr < 60 {
			t.Errorf("%v: PSNR = %.0f dB, expected at least 60", settings, psnr)
		}
	}
}

// The hires pass changes the size of every intermediate tensor, and an inpainting checkpoint has more input channels.
func TestFeatureCachingComposesWithInpaintingAndAHiresPass(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	inpaintingPath, _ := writeInpaintingModels(t, "tiny-sd1")
	for path, sampler := range map[string]string{inpaintingPath: "euler-a", "testdata/tiny-flux2": "heun"} {
		model := loadTestModel[engine.Model](t, Loader{}, path, device.NewCPU())
		req := applySettings(newImg2ImgRequest(model, sampler, "mask", 0.6), "steps", "12", "upscale", "1.5")
		exact := generateTestImage(t, model, req)
		fast := generateTestImage(t, model, applySettings(req, "fast", "on"))
		if psnr := devicetest.ComputePSNR(fast, exact); psnr < 30 {
			t.Errorf("%s: PSNR = %.0f dB, expected at least 30", path, psnr)
		}
	}
}
