package training

import (
	"path/filepath"
	"regexp"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/weights"
)

// InstallLoRA copies a LoRA checkpoint into loraDirectory, without overwriting a file. It returns the copy's path.
func InstallLoRA(checkpoint Checkpoint, loraDirectory, name string) (string, error) {
	if _, err := weights.OpenPath(checkpoint.Path); err != nil {
		return "", err
	}
	sourceDirectory := fsutil.NewOSDirectory(filepath.Dir(checkpoint.Path))
	destinationPath := filepath.Join(loraDirectory, SanitizeFileName(name)+".safetensors")
	return fsutil.WriteUniqueFile(destinationPath, sourceDirectory.NewCopyWriteFunc(filepath.Base(checkpoint.Path)))
}

// reservedNamePattern matches the empty name and Windows' device names.
var reservedNamePattern = regexp.MustCompile(`^(|con|prn|aux|nul|com\d|lpt\d)$`)

// SanitizeFileName converts text to a base name that is valid on every operating system.
func SanitizeFileName(text string) string {
	name := gallery.MakeSlug(strings.TrimSuffix(text, ".safetensors"))
	if reservedNamePattern.MatchString(name) {
		return strings.TrimLeft(name+"-run", "-")
	}
	return name
}
