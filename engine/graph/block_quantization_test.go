package graph

import (
	"testing"

	"eddy/engine/tensor"
	"eddy/engine/weights"
)

// requantize returns the values that the codes and scales of matrix represent.
func requantize(q blockQuantization, matrix tensor.Tensor) tensor.Tensor {
	blockCount := len(matrix.Data) / q.blockSize()
	codesPerByte := 8 / q.bitCount
	scales := blockScales{blockQuantization: q}.fold(matrix, []int{1, blockCount})
	codes := blockCodes{blockQuantization: q}.fold(matrix, []int{1, blockCount, q.blockSize() / codesPerByte})
	result := tensor.New(matrix.Shape...)
	for i := range result.Data {
		code := int(codes.Data[i/codesPerByte]) >> (i % codesPerByte * q.bitCount) % (1 << q.bitCount)
		result.Data[i] = float32(code-q.zeroPoint()) * scales.Data[i/q.blockSize()]
	}
	return result
}

// Each matrix in the files is a quantization of the same Gaussian noise. The bounds are on the ratio of the total error
// to the file's own error, where 1 means that requantizing is lossless.
func TestRequantizationErrorIsBoundedByTheFileError(t *testing.T) {
	const ggufFile = "../weights/testdata/types.gguf"
	const comfyFile = "../weights/testdata/comfy.safetensors"
	for _, testCase := range []struct {
		path, layer string
		maxRatios   map[int]float64 // by bit count
	}{
		{path: ggufFile, layer: "Q8_0", maxRatios: map[int]float64{8: 1.00001}},
		{path: ggufFile, layer: "Q5_0", maxRatios: map[int]float64{8: 1.02}},
		{path: ggufFile, layer: "Q5_1", maxRatios: map[int]float64{8: 1.02}},
		{path: ggufFile, layer: "Q4_0", maxRatios: map[int]float64{8: 1.01, 4: 1.00001}},
		{path: ggufFile, layer: "Q4_1", maxRatios: map[int]float64{8: 1.01, 4: 1.6}},
		{path: comfyFile, layer: "int8", maxRatios: map[int]float64{8: 1.25}},
		{path: comfyFile, layer: "int8_convrot", maxRatios: map[int]float64{8: 1.25}},
		{path: comfyFile, layer: "mxfp8", maxRatios: map[int]float64{8: 1.03}},
		{path: comfyFile, layer: "nvfp4", maxRatios: map[int]float64{8: 1.01, 4: 1.4}},
	} {
		file, err := weights.OpenPath(testCase.path)
		if err != nil {
			t.Fatal(err)
		}
		decoded, err := file.Read(testCase.layer + ".weight")
		if err != nil {
			t.Fatal(err)
		}
		original := tensor.NewTorchCPUGenerator(0).SampleNormal(decoded.Shape...).Scale(0.05)
		fileError := tensor.ComputeRelativeError(decoded, original)
		if fileError > 0.11 {
			t.Fatalf("%s has a relative error of %.2g, so it is not of the same noise", testCase.layer, fileError)
		}
		for _, bitCount := range []int{8, 4} {
			requantized := requantize(Target{WeightBits: bitCount, Requantizes: true}.blockQuantization(), decoded)
			totalError := tensor.ComputeRelativeError(requantized, original)
			t.Logf("%s in %d bits: file error %.4f, added %.4f, total %.4f",
				testCase.layer, bitCount, fileError, tensor.ComputeRelativeError(requantized, decoded), totalError)
			if maxRatio, ok := testCase.maxRatios[bitCount]; ok && totalError > maxRatio*fileError {
				t.Errorf("%s in %d bits: expected at most %v times the file error", testCase.layer, bitCount, maxRatio)
			}
		}
	}
}
