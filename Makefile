# `make run` and `make test` install missing dependencies. Downloads go to build/, apart from system packages.

HOST := $(shell go env GOHOSTOS)
ifeq ($(HOST),windows)
  EXE := .exe
  PYTHON := python
  BIN := Scripts
else
  PYTHON := python3
  BIN := bin
endif

EDDY := build/eddy$(EXE)
VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' engine/version.go)
TOOLS := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0 github.com/rhysd/actionlint/cmd/actionlint@v1.7.12 \
  fyne.io/tools/cmd/fyne@v1.7.4
MODELS := \
  $(addprefix build/models/flan-t5-small/,config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json) \
  $(addprefix build/models/ddpm-cifar10-32/,config.json diffusion_pytorch_model.safetensors model_index.json scheduler_config.json) \
  $(addprefix build/models/sd-vae-ft-mse/,config.json diffusion_pytorch_model.safetensors) \
  $(addprefix build/models/sdxl-vae/,config.json diffusion_pytorch_model.safetensors)
LONG_MODELS := $(addprefix build/models/flan-t5-base/,config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json)
BUILD_PACKAGES := gcc libc6-dev pkg-config libgl1-mesa-dev libx11-dev xorg-dev libxkbcommon-dev python3-pip
BUNDLE_PACKAGES := xz-utils dpkg-dev zip
TEST_PACKAGES := xvfb xauth xdotool libgl1-mesa-dri libvulkan1 gcc-mingw-w64-x86-64 python3-venv curl ca-certificates \
  fonts-noto-core fonts-wqy-microhei fonts-noto-color-emoji
CROSS := $(if $(filter windows,$(HOST)),,GOOS=windows GOARCH=amd64 CC=x86_64-w64-mingw32-gcc)

DEVICES ?= cpu,webgpu
PREFIX ?= $(HOME)/.local
# `make package FOR=windows` packages for Windows on Linux, and FLAVOUR=cuda adds NVIDIA's libraries.
FOR := $(HOST)
FLAVOUR :=
PACKAGING := VERSION=$(VERSION) $(if $(filter windows,$(FOR)),$(CROSS),GOOS=$(FOR))

export CGO_ENABLED := 1
# Without this tag the AVIF and WebP codecs would look for the system's libraries at every start, and prefer them.
TAGS := nodynamic
export GOFLAGS += -tags=$(TAGS)

.PHONY: build run nogui windows bundle package install uninstall test-installing test test-long lint bench breadth memory screenshots vectors clean build-packages test-packages
.DELETE_ON_ERROR:
.NOTPARALLEL:

build: build-packages
	go build -o $(EDDY) .
	@EDDY_RUNTIME=build/lib $(EDDY) setup >/dev/null

run: build
	@$(EDDY) $(value ARGS)

nogui:
	go build -tags $(TAGS),nogui -o build/eddy-nogui$(EXE) .
	@EDDY_RUNTIME=build/lib build/eddy-nogui setup >/dev/null

windows: test-packages
	$(CROSS) go build -o build/windows/eddy.exe .

bundle: build-packages build/tools/fyne$(EXE)
	@.ci/packages $(BUNDLE_PACKAGES) $(if $(filter windows,$(FOR)),gcc-mingw-w64-x86-64)
	$(PACKAGING) .ci/bundle $(FLAVOUR)

package: bundle
	$(PACKAGING) .ci/archive $(FLAVOUR)

ifeq ($(FOR),windows)
install uninstall:
	$(error On Windows there is nothing to install: run `make package`, and unpack the zip in dist anywhere)
else
install: bundle
	build/bundle/eddy/install "$(PREFIX)"

uninstall:
	.ci/install --remove "$(PREFIX)"
endif

test-installing: test-packages
	$(MAKE) package
	$(MAKE) package FOR=windows
	.ci/packages debootstrap x11-utils x11-apps netpbm desktop-file-utils unzip
	VERSION=$(VERSION) .ci/test-installing $(PARTS)

.PHONY: test-dependencies
test-dependencies: build test-packages $(MODELS)

test: test-dependencies lint nogui $(if $(filter linux,$(HOST)),windows)
	EDDY_TEST_DEVICES=$(DEVICES) .ci/software-gpu go test -count=1 -timeout=1h ./...
	EDDY_TEST_DEVICES=$(DEVICES) .ci/software-gpu .ci/test-race

test-long: build build/full-size/ready $(MODELS) $(LONG_MODELS)
	EDDY_TEST_LONG=1 go test -count=1 -timeout=2h -run AtFullSize -v ./...
	build/peer-env/bin/python reference/check_training.py $(EDDY)
	.ci/packages dataset-fashion-mnist
	rm -rf build/fashion
	build/peer-env/bin/python reference/fashion.py $(EDDY) build/fashion
	build/peer-env/bin/python reference/check_fast.py $(EDDY) build/fashion build/fast

build/full-size/ready: reference/full_size.py reference/full_width.py reference/tiny_sdxl.py | build/peer-env/ready
	for script in $(filter reference/full_%,$^); do build/peer-env/bin/python $$script $(@D) || exit; done
	touch $@

lint: build-packages build/tools/golangci-lint$(EXE) build/tools/actionlint$(EXE) build/lint-env/ready
	build/tools/golangci-lint run
	go vet -tags $(TAGS),nogui,nostarter . ./assets/... ./ui
	go run .ci/typecheck.go darwin/arm64 windows/amd64
	cd reference && ../build/lint-env/$(BIN)/ruff check . && ../build/lint-env/$(BIN)/ruff format --check . && ../build/lint-env/$(BIN)/mypy
	build/lint-env/$(BIN)/shellcheck $(filter-out %.go,$(wildcard .ci/*))
	build/tools/actionlint -shellcheck build/lint-env/$(BIN)/shellcheck

bench: build build/full-size/ready $(MODELS)
	xvfb-run -a -s '-screen 0 1280x800x24' build/peer-env/bin/python reference/bench.py $(EDDY) $(PARTS)

.PHONY: bench-gpu
bench-gpu: build build/peer-env/ready
	build/peer-env/bin/python reference/bench_gpu.py $(EDDY) build/gpu-models $(ARGS)

breadth: build build/full-size/ready $(MODELS)
	xvfb-run -a -s '-screen 0 1280x800x24' python3 reference/breadth.py $(EDDY)

memory: build build/full-size/ready
	python3 reference/memory.py $(EDDY)

screenshots: build test-packages
	EDDY_RUNTIME=$(CURDIR)/build/lib xvfb-run -a -s '-screen 0 1280x800x24' go run ./ui/screenshots

vectors: build/peer-env/ready build/optimum-env/ready $(MODELS)
	for script in reference/*_vectors.py; do build/peer-env/bin/python $$script || exit; done
	build/optimum-env/bin/python reference/optimum_export.py

clean:
	rm -rf build dist

build-packages:
	@.ci/packages $(BUILD_PACKAGES)

test-packages:
	@.ci/packages $(TEST_PACKAGES)

build/tools/%$(EXE):
	GOBIN="$(CURDIR)/$(@D)" go install $(foreach tool,$(TOOLS),$(if $(findstring /$*@,$(tool)),$(tool)))

build/%-env/ready: reference/requirements-%.txt | test-packages
	$(PYTHON) -m venv $(@D)
	$(@D)/$(BIN)/pip install --quiet -r $<
	touch $@

$(MODELS) $(LONG_MODELS): | test-packages
	curl --fail --silent --show-error --location --retry 3 --create-dirs -o $@ https://huggingface.co/$(if $(findstring -vae,$@),stabilityai,google)/$(notdir $(@D))/resolve/main/$(@F)
