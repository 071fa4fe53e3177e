package weights

import (
	"bytes"
	"fmt"

	"eddy/engine/weights/gguf"
)

// DetectWrongFileType returns an error that names the type of the file at path if leadingBytes identify a type that is
// commonly mistaken for weights. It returns nil for any other file.
func DetectWrongFileType(path string, leadingBytes []byte) error {
	hasPrefix := func(prefix string) bool { return bytes.HasPrefix(bytes.TrimSpace(leadingBytes), []byte(prefix)) }
	switch {
	case len(leadingBytes) == 0:
		return fmt.Errorf("%s is empty; download it again", path)
	case hasPrefix("version https://git-lfs"):
		return fmt.Errorf("%s is a Git LFS pointer, not the weights; run `git lfs pull` in its directory", path)
	case hasPrefix("<"):
		return fmt.Errorf("%s is a web page, not the weights; "+
			"sign in if the site asks, and use its download link", path)
	case hasPrefix(zipSignature), hasPrefix("\x80"):
		return fmt.Errorf("%s is a pickle or a ZIP archive, not the expected format; download it again", path)
	case hasPrefix(gguf.Signature):
		return fmt.Errorf("%s is a GGUF file, not the expected format; give it the extension .gguf", path)
	}
	return nil
}
