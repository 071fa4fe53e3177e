package weights

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"eddy/engine/tensor"
)

const supportedFormatHint = "download a copy in float16, bfloat16 or float8, in ComfyUI's int8, nvfp4 or mxfp8, " +
	"or in GGUF's Q8_0, Q4, Q5 or K types"

// ErrQuantization is wrapped by the error for a file in an unsupported quantized format.
var ErrQuantization = errors.New("which Eddy cannot read")

// unsupportedFormats identifies the quantized formats that Eddy cannot decode by the suffix of a tensor name.
var unsupportedFormats = []struct{ suffix, description string }{
	{suffix: ".bitsandbytes__nf4", description: "bitsandbytes' nf4"},
	{suffix: ".bitsandbytes__fp4", description: "bitsandbytes' fp4"},
	{suffix: ".SCB", description: "bitsandbytes' int8"},
	{suffix: ".weight_scale_2", description: "nvfp4 without ComfyUI's markers, such as ModelOpt's"},
	{suffix: ".wscales", description: "Nunchaku's 4 bits"},
	{suffix: ".qweight", description: "GPTQ's or AWQ's integers"},
	{suffix: ".weight_packed", description: "packed integers"},
	{suffix: ".weight._data", description: "Quanto's format"},
	{suffix: "._weight_qdata", description: "torchao's format"},
	{suffix: ".weight_scale_inv", description: "float8 with a scale for each block"},
}

var unsupportedDTypeDescriptions = map[string]string{
	"I8": "int8 without ComfyUI's markers",
	"U8": "packed integers",
	"F4": "fp4",
}

// resolveQuantization rejects unsupported formats and pairs each scaled weight with its scale. It removes from Shapes
// the scales and the tensors that only quantized activations need.
func (f *File) resolveQuantization(reader io.ReaderAt) error {
	if err := f.resolveComfyFormats(reader); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(f.shapes))
	for _, format := range unsupportedFormats {
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, format.suffix) }) {
			return f.newQuantizationError(format.description)
		}
	}
	for _, name := range names {
		if err := f.resolveTensorQuantization(name); err != nil {
			return err
		}
	}
	return nil
}

// dequantizationParameterPattern matches the names of tensors without which a weight would decode incorrectly.
var dequantizationParameterPattern = regexp.MustCompile(`scale|zero|svd`)

func (f *File) resolveTensorQuantization(name string) error {
	parameterStart := strings.LastIndex(name, ".") + 1
	weightName := name[:parameterStart] + "weight"
	switch parameterName := name[parameterStart:]; parameterName {
	case "weight":
		if dtype := f.entries[name].DType; !f.entries[name].isReadable() {
			quotedDType := fmt.Sprintf("%.20q", dtype)
			return f.newQuantizationError(cmp.Or(unsupportedDTypeDescriptions[dtype], quotedDType))
		}
	case "scale_weight", "weight_scale":
		delete(f.shapes, name)
		return f.registerScale(weightName, name)
	case "pre_quant_scale":
		delete(f.shapes, name)
		return f.registerInputScale(weightName, name)
	case "scale_input", "input_scale", "scaled_fp8", "comfy_quant":
		delete(f.shapes, name)
	default:
		isFloat8 := dtypeDecoders[f.entries[weightName].DType].elementSize == 1
		if (isFloat8 || f.IsQuantized(weightName)) && dequantizationParameterPattern.MatchString(parameterName) {
			return f.newQuantizationError(fmt.Sprintf("a format with a %.40q", parameterName))
		}
	}
	return nil
}

// A weightScale is a tensor that multiplies a weight. Each of its values applies to elementsPerScale consecutive
// elements, and they repeat until the weight ends.
type weightScale struct {
	entry            tensorEntry
	elementsPerScale int
}

// registerScale accepts a per-tensor or a per-row scale for the tensor weightName.
func (f *File) registerScale(weightName, scaleName string) error {
	weight, ok := f.entries[weightName]
	_, hasOlderScale := f.entries[strings.TrimSuffix(weightName, "weight")+"scale_weight"]
	isSecondScale := weight.loadDecoder != nil || hasOlderScale && strings.HasSuffix(scaleName, "weight_scale")
	if !ok || isSecondScale {
		return fmt.Errorf("%s has the scale %.100q without a weight of its own; %s",
			f.Name(), scaleName, supportedFormatHint)
	}
	scale := f.entries[scaleName]
	if !scale.isTensorOrRowScale(weight) || !isDecodable(scale.DType) {
		return f.newQuantizationError("float8 with a scale for each block, such as mxfp8 without ComfyUI's markers")
	}
	elementsPerScale := tensor.CountElements(weight.Shape) / tensor.CountElements(scale.Shape)
	f.scales[weightName] = append(f.scales[weightName], weightScale{entry: scale, elementsPerScale: elementsPerScale})
	return nil
}

// isTensorOrRowScale reports whether e has one value, or one for each row of weight.
func (e tensorEntry) isTensorOrRowScale(weight tensorEntry) bool {
	scaleCount := tensor.CountElements(e.Shape)
	isPerRow := scaleCount > 1 && len(weight.Shape) > 0 && scaleCount == weight.Shape[0] && scaleCount == e.Shape[0]
	return scaleCount == 1 || isPerRow
}

// registerInputScale folds the scale of a layer's input channels into the columns of the matrix weightName.
func (f *File) registerInputScale(weightName, scaleName string) error {
	shape := f.shapes[weightName]
	scale := f.entries[scaleName]
	if len(shape) != 2 || tensor.CountElements(scale.Shape) != shape[1] || !isDecodable(scale.DType) {
		return f.newQuantizationError(fmt.Sprintf("a format whose %.100q is not one scale per column", scaleName))
	}
	f.scales[weightName] = append(f.scales[weightName], weightScale{entry: scale, elementsPerScale: 1})
	return nil
}

func (f *File) newQuantizationError(format string) error {
	return fmt.Errorf("%s is quantized to %s, %w; %s", f.Name(), format, ErrQuantization, supportedFormatHint)
}
