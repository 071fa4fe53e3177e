package metadata

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A comfyGraph maps IDs to ComfyUI nodes.
type comfyGraph map[string]comfyNode

type comfyNode struct {
	Class  string         `json:"class_type"`
	Inputs map[string]any `json:"inputs"` // each is a value, or a link: [source node ID, output index]
}

const maxChainLength = 200 // of linked nodes; it also terminates a cycle

// pythonNaNPattern matches a NaN that Python writes, which is invalid JSON.
var pythonNaNPattern = regexp.MustCompile(`("is_changed":\s*\[?)NaN`)

func parseComfyGraph(text string) (graph comfyGraph, ok bool) {
	if !strings.HasPrefix(text, "{") {
		return nil, false
	}
	if err := decodeJSON(pythonNaNPattern.ReplaceAllString(text, "${1}0"), &graph); err != nil {
		return nil, false
	}
	return graph, slices.ContainsFunc(graph.listNodes(), func(node comfyNode) bool { return node.Class != "" })
}

// listNodes returns the nodes in the lexical order of their IDs.
func (g comfyGraph) listNodes() (nodes []comfyNode) {
	for _, id := range slices.Sorted(maps.Keys(g)) {
		nodes = append(nodes, g[id])
	}
	return nodes
}

// findSourceNode returns the source of the first of inputNames that is a link, or the zero node.
func (g comfyGraph) findSourceNode(node comfyNode, inputNames ...string) comfyNode {
	for _, inputName := range inputNames {
		if link, ok := node.Inputs[inputName].([]any); ok && len(link) > 0 {
			return g[fmt.Sprint(link[0])]
		}
	}
	return comfyNode{}
}

// listUpstreamNodes returns the nodes that lead to node through inputNames, nearest first.
func (g comfyGraph) listUpstreamNodes(node comfyNode, inputNames ...string) (nodes []comfyNode) {
	source := g.findSourceNode(node, inputNames...)
	for source.Class != "" && len(nodes) < maxChainLength {
		nodes = append(nodes, source)
		source = g.findSourceNode(source, inputNames...)
	}
	return nodes
}

// resolveInput returns the first of inputNames that is a scalar, or a link to a node whose only input is one.
func (g comfyGraph) resolveInput(node comfyNode, inputNames ...string) (text string, ok bool) {
	for _, inputName := range inputNames {
		value := node.Inputs[inputName]
		if sourceInputs := g.findSourceNode(node, inputName).Inputs; len(sourceInputs) == 1 {
			value = slices.Collect(maps.Values(sourceInputs))[0]
		}
		if text, ok := formatScalar(value); ok {
			return text, true
		}
	}
	return "", false
}

func (g comfyGraph) resolveText(node comfyNode, inputNames ...string) string {
	text, _ := g.resolveInput(node, inputNames...)
	return text
}

func (g comfyGraph) resolveNumber(node comfyNode, inputName string, fallback float64) float64 {
	return parseNumber(g.resolveText(node, inputName), fallback)
}
