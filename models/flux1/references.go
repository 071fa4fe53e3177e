package flux1

import (
	"strings"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/models/flowpipeline"
)

var referenceSpec = flowpipeline.ReferenceSpec{
	Format:        engine.ReferenceFormat{MaxCount: 1, TrainedSizes: listKontextSizes()},
	DetectSupport: detectKontext,
}

// listKontextSizes returns the sizes that Kontext was trained on, in ascending order of aspect ratio.
func listKontextSizes() (sizes []request.Size) {
	sides := []int{672, 688, 720, 752, 800, 832, 880, 944, 1024, 1104, 1184, 1248, 1328, 1392, 1456, 1504, 1568}
	for i, width := range sides {
		sizes = append(sizes, request.Size{Width: width, Height: sides[len(sides)-1-i]})
	}
	return sizes
}

// detectKontext relies on description, since Kontext has the tensor names and shapes of FLUX.1 dev.
func detectKontext(description string) (isSupported bool, unsupportedReason string) {
	const reason = "takes no reference images; choose FLUX.2 klein or FLUX.1 Kontext " +
		`(a Kontext model needs "kontext" in its name, or "accepts_references": true in its eddy.json)`
	return strings.Contains(description, "kontext"), reason
}
