package device

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"eddy/engine/graph"
	"eddy/engine/tensor"
)

// A sessionSource is what sessions are created from: a Network or an ExternalModel.
type sessionSource interface {
	displayName() string
	buildSessionSpec(context.Context, graph.Target) (sessionSpec, error)
	// estimatePeakBytes returns the approximate peak memory of a run. It is called at every run.
	estimatePeakBytes(graph.Target, graph.SymbolValues) float64
	// selectFallbackPrecision returns the precision to try after an overflow, or that of the target if none is left.
	selectFallbackPrecision(graph.Target, graph.SymbolValues) graph.Precision
}

// A sessionKey identifies the contents of a sessionSlot.
type sessionKey struct {
	variant string
	target  graph.Target
}

// A sessionSlot holds the sessions of one sessionKey at a time.
type sessionSlot struct {
	device *Device
	stages atomic.Pointer[stageGroup] // nil until the network is split
	group  *stageGroup                // nil unless this slot holds a stage

	mutex    sync.Mutex
	key      sessionKey
	target   graph.Target     // key.target, until a run falls back to another
	spec     *sessionSpec     // retained after eviction, so that reloading reads none of the user's files
	sessions map[int]*session // by worker count
}

// A runRequest is the input of one run.
type runRequest struct {
	sizes      graph.SymbolValues
	subBatches []graph.Inputs
	bindings   Bindings
}

// run computes the outputs of source. After an overflow or a kernel failure it falls back to another target, which
// later runs with the same key also use.
func (s *sessionSlot) run(
	ctx context.Context, source sessionSource, key sessionKey, req runRequest,
) ([]tensor.Tensor, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.key.canServe(key) {
		s.unload()
		s.key = key
		s.target = key.target
	}
	for {
		results, err := s.runWithVerifiedWeights(ctx, source, req)
		if err == nil {
			return results, nil
		}
		fallback := s.selectFallbackTarget(source, req, err)
		if fallback == s.target {
			return nil, err
		}
		s.unload()
		s.target = fallback
	}
}

// selectFallbackTarget returns the target to retry with after failure, or the current one if no retry can help.
func (s *sessionSlot) selectFallbackTarget(source sessionSource, req runRequest, failure error) graph.Target {
	fallback := s.target
	inputsOverwritten := len(s.sessions) > 0 && req.bindings.updatesInPlace()
	switch {
	case inputsOverwritten:
	case errors.Is(failure, ErrNotFinite):
		fallback.Precision = source.selectFallbackPrecision(s.target, req.sizes)
		if fallback != s.target {
			log.Printf("%s overflowed in %s; retrying in %s",
				source.displayName(), s.target.Precision, fallback.Precision)
		}
	case s.device.IsGPU && isKernelFailure(failure) && s.target.Optimizations.Has(graph.GraphCapture):
		fallback.Optimizations &^= graph.GraphCapture // it has the most restrictions, and the smallest gain
		log.Printf("Retrying without graph capture after this error: %v", failure)
	case s.device.IsGPU && isKernelFailure(failure):
		fallback = s.target.WithoutOptimizations()
		if fallback != s.target {
			log.Printf("Retrying with the unoptimized lowering after this error: %v", failure)
		}
	}
	return fallback
}

// runOnce loads a session for the current target and runs it, without any retry.
func (s *sessionSlot) runOnce(ctx context.Context, source sessionSource, req runRequest) ([]tensor.Tensor, error) {
	loaded, err := s.loadSession(ctx, source, req.sizes, len(req.subBatches))
	if err != nil {
		return nil, fmt.Errorf("the %s could not load %s: %w", s.device.Name, source.displayName(), err)
	}
	results, err := loaded.run(ctx, req.bindings, req.subBatches...)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, s.device.newRunError(source.displayName(), err)
	case slices.ContainsFunc(results, func(result tensor.Tensor) bool { return !result.IsFinite() }):
		return nil, fmt.Errorf("%s %w; if a lower CFG scale does not help, download it again",
			source.displayName(), ErrNotFinite)
	}
	return results, nil
}

// ensureSpec guarantees that a session with workerCount workers exists or can be created from s.spec.
func (s *sessionSlot) ensureSpec(ctx context.Context, source sessionSource, workerCount int) error {
	if s.sessions[workerCount] != nil {
		return nil
	}
	if s.spec != nil && !slices.ContainsFunc(s.spec.weightPaths, isMissing) {
		return nil
	}
	s.unload()
	spec, err := source.buildSessionSpec(ctx, s.target)
	if err != nil {
		return err
	}
	s.spec = &spec
	s.sessions = map[int]*session{}
	return nil
}

// loadSession returns a session with workerCount workers, and reserves the memory for a run at sizes.
func (s *sessionSlot) loadSession(
	ctx context.Context, source sessionSource, sizes graph.SymbolValues, workerCount int,
) (*session, error) {
	if err := s.ensureSpec(ctx, source, workerCount); err != nil {
		return nil, err
	}
	requiredBytes := source.estimatePeakBytes(s.target, sizes)
	budgetBytes, isManaged := s.computeMemoryBudget(requiredBytes)
	if isManaged {
		s.device.getMemoryManager().reserveMemory(s, requiredBytes, budgetBytes)
	}
	if existing, ok := s.sessions[workerCount]; ok {
		return existing, nil
	}
	if isManaged && !s.device.IsGPU {
		releaseHostMemory()
	}
	created, err := s.device.createSession(ctx, *s.spec, workerCount)
	if err != nil {
		return nil, err
	}
	s.sessions[workerCount] = created
	return created, nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// Close frees the network's memory on the device.
func (s *sessionSlot) Close() {
	s.closeStages()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.unload()
}

// closeSessions frees the device memory, and retains s.spec for reloading.
func (s *sessionSlot) closeSessions() {
	for _, loaded := range s.sessions {
		loaded.close()
	}
	clear(s.sessions)
}

// unload frees the device memory and discards s.spec.
func (s *sessionSlot) unload() {
	s.device.getMemoryManager().releaseMemory(s)
	s.closeSessions()
	if s.spec != nil {
		referenceCounts.removeReferences(s.spec.weightPaths...)
		s.spec = nil
	}
}
