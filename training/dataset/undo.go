package dataset

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/textfile"
)

// An UndoStack stores a dataset's bulk caption edits on disk, one numbered file each, starting at 0.
type UndoStack struct{ directory string }

// NewUndoStack returns the stack of the dataset in datasetDirectory, which is stored in configDirectory.
func NewUndoStack(datasetDirectory, configDirectory string) UndoStack {
	datasetKey := filehash.ComputeCacheKey(resolveSymlinks(datasetDirectory))
	return UndoStack{directory: filepath.Join(configDirectory, "caption-undo", datasetKey)}
}

// Len returns the number of edits that can be undone.
func (s UndoStack) Len() (editCount int) {
	for fsutil.NewOSDirectory(s.directory).HasEntry(strconv.Itoa(editCount)) {
		editCount++
	}
	return editCount
}

func (s UndoStack) getEntryPath(index int) string {
	return filepath.Join(s.directory, strconv.Itoa(index))
}

// SaveCaptions is like the function SaveCaptions, but first pushes the previous content of the files.
func (s UndoStack) SaveCaptions(images []Image) error {
	editMutex.Lock()
	defer editMutex.Unlock()
	edits, err := planEdits(images)
	if err != nil || len(edits) == 0 {
		return err
	}
	if err := s.pushEdits(edits); err != nil {
		return fmt.Errorf("no caption was changed, since the undo record cannot be saved: %w", err)
	}
	return applyEdits(edits)
}

func (s UndoStack) pushEdits(edits []fileEdit) error {
	if err := os.MkdirAll(s.directory, 0o700); err != nil { // captions may be private
		return err
	}
	return fsutil.WriteFileAtomic(s.getEntryPath(s.Len()), func(writer io.Writer) error {
		return gob.NewEncoder(writer).Encode(edits)
	})
}

// Undo reverts the latest edit. It keeps captions that have changed since, and returns the paths of their files.
// After a write error the edit stays on the stack, so Undo can be repeated.
func (s UndoStack) Undo() (conflictPaths []string, err error) {
	editMutex.Lock()
	defer editMutex.Unlock()
	editCount := s.Len()
	if editCount == 0 {
		return nil, errors.New("there is no caption edit to undo")
	}
	entryPath := s.getEntryPath(editCount - 1)
	edits, err := readUndoEntry(entryPath)
	if err != nil {
		return nil, fmt.Errorf("cannot read the undo record %s: %w; delete it to reach earlier edits", entryPath, err)
	}
	for _, edit := range edits {
		hasConflict, err := edit.revertFile()
		if err != nil {
			return nil, fmt.Errorf("cannot restore %s: %w", edit.Path, err)
		}
		if hasConflict {
			conflictPaths = append(conflictPaths, edit.Path)
		}
	}
	return conflictPaths, os.Remove(entryPath)
}

func readUndoEntry(path string) (edits []fileEdit, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	err = gob.NewDecoder(bytes.NewReader(content)).Decode(&edits)
	return edits, err
}

func (e fileEdit) revertFile() (hasConflict bool, err error) {
	current, err := os.ReadFile(e.Path)
	isUnchanged := bytes.Equal(current, e.After)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return e.Existed, nil
	case err != nil:
		return false, fsutil.UnwrapPathError(err)
	case isUnchanged && e.Existed:
		return false, fsutil.WriteFileAtomic(e.Path, fsutil.NewBytesWriteFunc(e.Before))
	case isUnchanged:
		return false, os.Remove(e.Path)
	case bytes.Equal(current, e.Before): // the edit, or an earlier Undo, was interrupted
		return false, nil
	case isMetadataFile(e.Path):
		return e.revertRows(current)
	}
	return true, nil
}

// revertRows restores the rows of a metadata file that still have the caption which e gave them.
func (e fileEdit) revertRows(current []byte) (hasConflict bool, err error) {
	before, beforeErr := parseRowCaptions(e.Path, e.Before)
	after, afterErr := parseRowCaptions(e.Path, e.After)
	currentCaptions, currentErr := parseRowCaptions(e.Path, current)
	if err := errors.Join(beforeErr, afterErr, currentErr); err != nil {
		return false, err
	}
	restoredCaptions := map[string]string{}
	for name, editedCaption := range after {
		switch currentCaption, isListed := currentCaptions[name]; {
		case before[name] == editedCaption || before[name] == currentCaption:
		case isListed && currentCaption == editedCaption:
			restoredCaptions[name] = before[name]
		default:
			hasConflict = true
		}
	}
	restored, err := editMetadata(e.Path, current, restoredCaptions)
	if err != nil {
		return false, err
	}
	return hasConflict, fsutil.WriteFileAtomic(e.Path, fsutil.NewBytesWriteFunc(restored))
}

// parseRowCaptions returns the captions in the content of the metadata file at path, by file_name.
func parseRowCaptions(path string, content []byte) (map[string]string, error) {
	text, _, err := textfile.Decode(content)
	if err != nil {
		return nil, err
	}
	captions := map[string]string{}
	err = lookupMetadataFormat(path).parseRows(text, func(row metadataRow) {
		if row.hasValidCaption() && captions[row.name] == "" {
			captions[row.name] = row.caption
		}
	})
	return captions, err
}
