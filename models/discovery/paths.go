package discovery

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"eddy/engine/fsutil"
	"eddy/engine/weights"
	"eddy/models/hub"
)

const (
	onnxExtension    = ".onnx"
	onnxConfigSuffix = ".eddy.json"
)

// weightsExtensions are in addition to those of PyTorch.
var weightsExtensions = []string{".safetensors", ".sft", ".gguf", onnxExtension}

// getWeightsExtension returns the lowercase extension of a weights file, or "" for any other path, such as "v1.5".
func getWeightsExtension(path string) string {
	extension := strings.ToLower(filepath.Ext(path))
	if weights.IsPyTorchPath(extension) || slices.Contains(weightsExtensions, extension) {
		return extension
	}
	return ""
}

// HasWeightsExtension reports whether path has the extension of a weights file.
func HasWeightsExtension(path string) bool { return getWeightsExtension(path) != "" }

func trimWeightsExtension(path string) string {
	return path[:len(path)-len(getWeightsExtension(path))]
}

// DeriveItemName returns the name of the item at path.
func DeriveItemName(path string) string {
	if slices.Contains(genericFileNames, filepath.Base(path)) {
		path = filepath.Dir(path)
	}
	// A trained model is named after its run, since every run saves it in a directory called "model".
	parent := fsutil.NewOSDirectory(filepath.Dir(path))
	if filepath.Base(path) == "model" && parent.HasEntry("run.json") {
		path = parent.Name
	}
	if name, ok := hub.ResolveRepoName(path); ok {
		return name
	}
	return trimWeightsExtension(filepath.Base(path))
}

// foldName normalizes case and Unicode composition, which differs between macOS and other systems.
func foldName(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// hasPathSuffix reports whether the last segments of slashPath equal suffix, with or without the weights extension.
func hasPathSuffix(slashPath, suffix string) bool {
	matches := func(text string) bool {
		prefix, ok := strings.CutSuffix(text, suffix)
		return ok && strings.HasSuffix(prefix, "/")
	}
	return matches(slashPath) || matches(trimWeightsExtension(slashPath))
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// getFileSize returns 0 if path is inaccessible.
func getFileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func isSameFile(pathA, pathB string) bool {
	infoA, errA := os.Stat(pathA)
	infoB, errB := os.Stat(pathB)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
