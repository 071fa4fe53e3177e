package weights

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"eddy/engine/filehash"
	"eddy/engine/fsutil"
	"eddy/engine/tensor"
)

// A shardedSource combines the files that a shard index lists.
type shardedSource struct {
	name          string
	shards        []Source
	shardByTensor map[string]Source
	shapes        map[string][]int
}

func openShards(directory fsutil.Directory, indexName string) (Source, error) {
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := directory.ReadJSON(indexName, &index); err != nil {
		return nil, err
	}
	source := shardedSource{
		name:          directory.JoinPath(indexName),
		shardByTensor: map[string]Source{},
		shapes:        map[string][]int{},
	}
	shardNames := slices.Compact(slices.Sorted(maps.Values(index.WeightMap)))
	for _, shardName := range shardNames {
		if !fs.ValidPath(shardName) {
			return nil, fmt.Errorf("%s points outside its directory, to %q; download the model again",
				source.name, shardName)
		}
		shard, err := OpenFile(directory, shardName)
		if err != nil {
			return nil, err
		}
		source.shards = append(source.shards, shard)
		for tensorName, shape := range shard.Shapes() {
			source.shardByTensor[tensorName] = shard
			source.shapes[tensorName] = shape
		}
	}
	return source, nil
}

func (s shardedSource) Name() string             { return s.name }
func (s shardedSource) Shapes() map[string][]int { return s.shapes }

func (s shardedSource) Read(name string) (tensor.Tensor, error) {
	shard, ok := s.shardByTensor[name]
	if !ok {
		return tensor.Tensor{}, newMissingTensorError(s, name)
	}
	return shard.Read(name)
}

func (s shardedSource) readRange(values []float32, name string, start int) error {
	return readRange(s.shardByTensor[name], values, name, start)
}

func (s shardedSource) IsQuantized(name string) bool {
	shard, ok := s.shardByTensor[name]
	return ok && shard.IsQuantized(name)
}

func (s shardedSource) Digest() (string, error) {
	digests := make([]string, len(s.shards))
	for i, shard := range s.shards {
		digest, err := shard.Digest()
		if err != nil {
			return "", err
		}
		digests[i] = digest
	}
	return filehash.ComputeCacheKey(digests), nil
}

func (s shardedSource) Fingerprint() string {
	fingerprints := make([]string, len(s.shards))
	for i, shard := range s.shards {
		fingerprints[i] = shard.Fingerprint()
	}
	return filehash.ComputeCacheKey(fingerprints)
}
