package training

import (
	"path/filepath"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
)

const (
	formatVersion       = 2
	legacyFormatVersion = 1 // resumed with dataset.ScanDirectoryLegacy, and with captions parsed as prompts
)

// A manifest is the content of run.json, which is written once.
type manifest struct {
	Version     int    `json:"version"`
	Config      Config `json:"settings"`
	ModelName   string `json:"model_name"`
	ModelDigest string `json:"model_digest"`
}

func (m manifest) isLegacy() bool { return m.Version <= legacyFormatVersion }

// computeImageFingerprints hashes each image with its prompt, repeat count and references, by its relative path.
func (p *Plan) computeImageFingerprints() map[string]string {
	fingerprints := map[string]string{}
	for _, img := range p.Dataset.Images {
		relativePath, _ := filepath.Rel(p.DatasetDirectory, img.Path)
		hash := filehash.ComputeCacheKey(img.Digest, p.buildPrompt(img), img.Repeats)
		for _, reference := range img.References {
			hash = filehash.ComputeCacheKey(hash, reference.Digest)
		}
		fingerprints[filepath.ToSlash(relativePath)] = hash[:12]
	}
	return fingerprints
}

func (t *Trainer) writeManifest(modelDigest string) error {
	t.manifest = manifest{
		Version:     formatVersion,
		Config:      t.Config,
		ModelName:   t.ModelInfo().Name,
		ModelDigest: modelDigest,
	}
	if err := t.writeJSON(fingerprintsFileName, t.computeImageFingerprints()); err != nil {
		return err
	}
	return t.writeJSON(manifestFileName, t.manifest)
}

func (t *Trainer) writeJSON(fileName string, value any) error {
	return fsutil.WriteFileAtomic(filepath.Join(t.Directory, fileName), fsutil.NewJSONWriteFunc(value))
}

// warnOfDatasetChanges compares the dataset with the fingerprints that were saved at the start of the run.
func (t *Trainer) warnOfDatasetChanges() error {
	var savedFingerprints map[string]string
	if err := fsutil.NewOSDirectory(t.Directory).ReadJSON(fingerprintsFileName, &savedFingerprints); err != nil {
		return err
	}
	var addedCount, changedCount int
	for name, fingerprint := range t.computeImageFingerprints() {
		saved, ok := savedFingerprints[name]
		if !ok {
			addedCount++
		} else if saved != fingerprint {
			changedCount++
		}
		delete(savedFingerprints, name)
	}
	removedCount := len(savedFingerprints)
	if addedCount+changedCount+removedCount > 0 {
		t.addWarning("The dataset has changed since the run began: %d added, %d removed, %d with another image or "+
			"caption. The run continues with the current dataset.", addedCount, removedCount, changedCount)
	}
	return nil
}
