package hub

import (
	"os"
	"path/filepath"

	"eddy/engine/fsutil"
)

// linkBlob creates path as a link to blobPath. If links are disabled or unsupported it moves the blob to path, or
// copies it if isShared, which means that other snapshots may refer to it.
func (c repoCache) linkBlob(blobPath, path string, isShared bool) error {
	if err := createParentDirectory(path); err != nil {
		return err
	}
	_ = os.Remove(path) // a dangling link or a truncated file
	if !c.disablesLinks {
		if tryCreateSymlink(blobPath, path) {
			return nil
		}
		if os.Link(blobPath, path) == nil { // on Windows a hard link requires no privilege
			return nil
		}
	}
	if !isShared {
		return os.Rename(blobPath, path)
	}
	blobDirectory := fsutil.NewOSDirectory(filepath.Dir(blobPath))
	return fsutil.WriteFileAtomic(path, blobDirectory.NewCopyWriteFunc(filepath.Base(blobPath)))
}

// tryCreateSymlink reports whether it created path as a relative symbolic link to targetPath.
func tryCreateSymlink(targetPath, path string) bool {
	relativeTarget, err := filepath.Rel(filepath.Dir(path), targetPath)
	if err != nil {
		return false
	}
	if err := os.Symlink(relativeTarget, path); err != nil {
		return false
	}
	_, err = os.Readlink(path) // Wine reports success without creating the link
	return err == nil
}
