package weights

import (
	"encoding/json"
	"io"
	"strings"
)

// A comfyMarker is the JSON with which ComfyUI declares the quantization of a layer.
type comfyMarker struct {
	Format           string `json:"format"`
	ConvRot          bool   `json:"convrot"`
	ConvRotGroupSize int    `json:"convrot_groupsize"`
}

// parseComfyMarker returns a marker without a format for invalid JSON. An option may also be nested under "params".
func parseComfyMarker(data []byte) comfyMarker {
	const defaultGroupSize = 256
	marker := comfyMarker{ConvRotGroupSize: defaultGroupSize}
	nested := struct {
		Params *comfyMarker `json:"params"`
	}{Params: &marker}
	if json.Unmarshal(data, &nested) != nil || json.Unmarshal(data, &marker) != nil {
		return comfyMarker{}
	}
	return marker
}

// comfyMarkers finds the markers of a file's layers.
type comfyMarkers struct {
	file          *File
	reader        io.ReaderAt
	headerMarkers map[string]json.RawMessage // by layer name
}

func newComfyMarkers(file *File, reader io.ReaderAt) comfyMarkers {
	var metadata struct {
		Layers map[string]json.RawMessage `json:"layers"`
	}
	// Float8 layers need no marker, and any other layer is rejected without one.
	_ = json.Unmarshal([]byte(file.Metadata["_quantization_metadata"]), &metadata)
	return comfyMarkers{file: file, reader: reader, headerMarkers: metadata.Layers}
}

// readMarker prefers the layer's comfy_quant tensor to the header, whose layer names may lack the denoiser's prefix.
// The result has no format if the layer has no valid marker.
func (m comfyMarkers) readMarker(layerName string) (comfyMarker, error) {
	const maxMarkerSize = 4096
	if entry, ok := m.file.entries[layerName+".comfy_quant"]; ok {
		if entry.byteCount() > maxMarkerSize {
			return comfyMarker{}, nil
		}
		data, err := m.file.readBytes(m.reader, entry)
		return parseComfyMarker(data), err
	}
	data, ok := m.headerMarkers[layerName]
	if !ok {
		data = m.headerMarkers[strings.TrimPrefix(layerName, "model.diffusion_model.")]
	}
	return parseComfyMarker(data), nil
}
