package device_test

import (
	"math"

	"eddy/engine/graph"
	"eddy/engine/tensor"
)

type gradientCase struct {
	inputShapes [][]int
	define      func(x []graph.Value) graph.Value
}

// gradientCases use every operation that has a gradient rule.
var gradientCases = map[string]gradientCase{
	"add": {
		inputShapes: [][]int{{2, 3, 5, 4}, {2, 1, 1, 4}, {5, 1}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Add(x[1]).Add(x[2])
		},
	},
	"mul": {
		inputShapes: [][]int{{2, 3, 4}, {2, 1, 4}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Mul(x[1]).Mul(x[0]).MulScalar(0.5).AddScalar(1)
		},
	},
	"relu": {
		inputShapes: [][]int{{3, 8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].ReLU().Mul(x[0]).Mul(x[0])
		},
	},
	"tanh": {
		inputShapes: [][]int{{3, 8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Tanh()
		},
	},
	"sigmoid": {
		inputShapes: [][]int{{3, 8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Sigmoid()
		},
	},
	"gelu": {
		inputShapes: [][]int{{3, 8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].GELU()
		},
	},
	"tanhGELU": {
		inputShapes: [][]int{{3, 8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].TanhGELU()
		},
	},
	"swish": {
		inputShapes: [][]int{{3, 8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].SiLU().QuickGELU()
		},
	},
	"matMul": {
		inputShapes: [][]int{{2, 3, 4}, {2, 4, 5}, {5, 2}},
		define: func(x []graph.Value) graph.Value {
			return x[0].MatMul(x[1]).MatMul(x[2])
		},
	},
	"linear": {
		inputShapes: [][]int{{2, 3, 4}, {5, 4}, {5}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Linear(x[1], x[2])
		},
	},
	"conv": {
		inputShapes: [][]int{{4, 5, 9, 3}, {2, 3, 3, 3}, {2}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Conv(x[1], x[2], 1, 1)
		},
	},
	"conv 1×1": {
		inputShapes: [][]int{{2, 3, 3, 3}, {2, 3, 1, 1}, {2}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Conv(x[1], x[2], 1, 0)
		},
	},
	"strided conv": {
		inputShapes: [][]int{{2, 7, 6, 3}, {2, 3, 3, 3}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Conv(x[1], graph.Value{}, 2, 1).Add(x[0].Conv(x[1], graph.Value{}, 2, 0))
		},
	},
	"attention": {
		inputShapes: [][]int{{2, 6, 8}, {2, 5, 8}, {2, 5, 8}},
		define: func(x []graph.Value) graph.Value {
			return graph.Attention(x[0], x[1], x[2], graph.Value{}, 2, 0.6)
		},
	},
	"long attention": {
		inputShapes: [][]int{{1, 1200, 4}, {1, 900, 4}, {1, 900, 4}},
		define: func(x []graph.Value) graph.Value {
			return graph.Attention(x[0], x[1], x[2], graph.Value{}, 2, 0.6)
		},
	},
	"RoPE": {
		inputShapes: [][]int{{2, 3, 8}},
		define: func(x []graph.Value) graph.Value {
			g := x[0].Graph()
			return x[0].ApplyRoPE(newSinusoidTable(g, math.Cos), newSinusoidTable(g, math.Sin))
		},
	},
	"layerNorm": {
		inputShapes: [][]int{{2, 3, 8}, {8}, {8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].LayerNorm(x[1], x[2], 0.1).Add(x[0].LayerNorm(graph.Value{}, graph.Value{}, 0.1))
		},
	},
	"rmsNorm": {
		inputShapes: [][]int{{2, 3, 8}, {8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].RMSNorm(x[1], 0.1)
		},
	},
	"groupNorm": {
		inputShapes: [][]int{{2, 3, 5, 8}, {8}, {8}},
		define: func(x []graph.Value) graph.Value {
			return x[0].GroupNorm(x[1], x[2], 2, 0.1)
		},
	},
	"transpose": {
		inputShapes: [][]int{{2, 3, 4}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Transpose(1, 2, 0).Reshape(graph.StaticDim(4), graph.StaticDim(6))
		},
	},
	"concat": {
		inputShapes: [][]int{{2, 3, 4}, {2, 1, 4}},
		define: func(x []graph.Value) graph.Value {
			return graph.Concat(1, x[0], x[1], x[0])
		},
	},
	"chunks": {
		inputShapes: [][]int{{2, 12}},
		define: func(x []graph.Value) graph.Value {
			chunks := x[0].SplitChannels(3)
			return chunks[2].Mul(chunks[0]).Add(chunks[1])
		},
	},
	"slice": {
		inputShapes: [][]int{{2, 5, 4}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Slice(1, graph.StaticDim(1), graph.StaticDim(2))
		},
	},
	"upsample": {
		inputShapes: [][]int{{2, 3, 2, 4}},
		define: func(x []graph.Value) graph.Value {
			return x[0].Upsample(2)
		},
	},
}

func newSinusoidTable(g *graph.Graph, sinusoid func(float64) float64) graph.Value {
	return g.NewHostTable(graph.StaticShape(3, 2), func(table tensor.Tensor, _ graph.SymbolValues) {
		for i := range table.Data {
			table.Data[i] = float32(sinusoid(float64(i)))
		}
	})
}
