package ortlibrary

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

const (
	minComputeCapability = 7.5 // Turing: the CUDA build has no kernels below sm_75
	nvidiaQueryTimeout   = 5 * time.Second
)

// queryComputeCapability returns the highest among the NVIDIA GPUs. It returns 0 without NVIDIA's driver, and with
// one that is too old to report it, which is also too old for the CUDA build.
func queryComputeCapability(ctx context.Context) (highest float64) {
	ctx, cancel := context.WithTimeout(ctx, nvidiaQueryTimeout)
	defer cancel()
	output, _ := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader").Output()
	for line := range strings.Lines(string(output)) {
		if capability, err := strconv.ParseFloat(strings.TrimSpace(line), 64); err == nil {
			highest = max(highest, capability)
		}
	}
	return highest
}

// CheckComputeCapability returns an error if this computer has NVIDIA GPUs and all are too old for the CUDA build.
func CheckComputeCapability(ctx context.Context) error {
	capability := queryComputeCapability(ctx)
	if capability == 0 || capability >= minComputeCapability {
		return nil
	}
	return fmt.Errorf("the NVIDIA GPU has compute capability %.1f, and CUDA needs %.1f (GTX 16, RTX 20) or higher; "+
		"use --device auto, which runs on this GPU through WebGPU", capability, minComputeCapability)
}

// SuggestCUDAInstall returns a hint if this computer has a GPU that the CUDA build supports and that build is not
// installed. Otherwise it returns "".
func SuggestCUDAInstall() string {
	if _, isInstalled := CUDA.findInstallation(HostPlatform); isInstalled || wheels[CUDA][HostPlatform] == nil {
		return ""
	}
	if loadComputeCapability() < minComputeCapability {
		return ""
	}
	return "This computer has an NVIDIA GPU. Eddy's CUDA package runs on it with NVIDIA's own libraries."
}
