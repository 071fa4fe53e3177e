package discovery

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// An Entry is an item in a search path, or a file that has the extension of one.
type Entry struct {
	Item
	Err error // why Kind is empty

	candidate candidatePath
}

// ExtraPathsFile returns the path of the extra paths file that lists the entry's directory, or "".
func (e Entry) ExtraPathsFile() string { return e.candidate.extraPathsFilePath }

func (s Scanner) identifyCandidates(candidates []candidatePath) []Entry {
	return s.identifyCandidatesContext(context.Background(), candidates)
}

// identifyCandidatesContext uses every core, since the first scan reads thousands of headers.
// It returns nil if ctx is canceled.
func (s Scanner) identifyCandidatesContext(ctx context.Context, candidates []candidatePath) []Entry {
	cache := s.loadHeaderCache()
	defer cache.saveChanges()
	entries := make([]Entry, len(candidates))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, candidate := range candidates {
		if ctx.Err() != nil {
			break
		}
		workers.Go(func() error {
			item, err := s.identifyPath(candidate.path, cache.classifyHeader)
			entries[i] = Entry{Item: item, Err: err, candidate: candidate}
			return nil
		})
	}
	_ = workers.Wait() // the errors are in entries
	if ctx.Err() != nil {
		return nil
	}
	return entries
}
