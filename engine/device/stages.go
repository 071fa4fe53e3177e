package device

import (
	"sync"

	"eddy/engine/graph"
)

// A Stage is the network that computes one stage of a split graph.
type Stage struct {
	*Network
	Definition graph.Stage
}

// A stageGroup holds what all variants of a network share of its stages: a session slot for each.
// The stages run alternately at every step, so they never evict each other.
type stageGroup struct {
	slots  [3]*sessionSlot
	splits sync.Map // the *graphSplit of each *graph.Graph, since WithGraph shares the slot
}

// A graphSplit holds the stages of one graph, and their cached memory estimates.
type graphSplit struct {
	definitions [3]graph.Stage
	byteCounts  [3]sync.Map
}

// SplitIntoStages returns the stages of n, whose graph must have a cache boundary. They have the weights and the
// target of n, use no memory until they run, and are closed with n.
func (n *Network) SplitIntoStages() (head, body, tail Stage) {
	if n.stages.Load() == nil {
		n.stages.CompareAndSwap(nil, n.newStageGroup())
	}
	return n.newStage(0), n.newStage(1), n.newStage(2)
}

func (n *Network) newStageGroup() *stageGroup {
	group := &stageGroup{}
	for i := range group.slots {
		group.slots[i] = &sessionSlot{device: n.device, group: group}
	}
	return group
}

func (g *stageGroup) getOrSplitGraph(unsplit *graph.Graph) *graphSplit {
	split, isCached := g.splits.Load(unsplit)
	if !isCached {
		head, body, tail := unsplit.SplitIntoStages()
		split, _ = g.splits.LoadOrStore(unsplit, &graphSplit{definitions: [3]graph.Stage{head, body, tail}})
	}
	return split.(*graphSplit)
}

func (n *Network) newStage(index int) Stage {
	group := n.stages.Load()
	split := group.getOrSplitGraph(n.Graph)
	network := *n
	network.Graph = split.definitions[index].Graph
	network.sessionSlot = group.slots[index]
	network.byteCounts = &split.byteCounts[index]
	return Stage{Network: &network, Definition: split.definitions[index]}
}

// closeStages unloads the stages that were split from the network in s, if there are any.
func (s *sessionSlot) closeStages() {
	if group := s.stages.Load(); group != nil {
		for _, slot := range group.slots {
			slot.Close()
		}
	}
}

// sharesGroupWith reports whether s and other hold stages of one network.
func (s *sessionSlot) sharesGroupWith(other *sessionSlot) bool {
	return s.group != nil && s.group == other.group
}
