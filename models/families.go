package models

import (
	"eddy/models/ddpm"
	"eddy/models/family"
	"eddy/models/flux1"
	"eddy/models/flux2"
	"eddy/models/krea2"
	"eddy/models/onnxmodel"
	"eddy/models/sd3"
	"eddy/models/stablediffusion"
	"eddy/models/zimage"
)

// Families lists the supported families in detection order: a family precedes those whose rules also match its files.
var Families = family.List{
	stablediffusion.SDXL,
	flux2.Family,
	flux1.Family,
	sd3.Family,
	zimage.Family,
	krea2.Family,
	stablediffusion.SD2,
	stablediffusion.SD1,
	ddpm.Family,
	onnxmodel.Family,
}

// EscapePrompt returns the prompt that a model of the named family encodes as the literal text.
func EscapePrompt(familyName, text string) string {
	if escapeText := Families.FindByName(familyName).EscapePrompt; escapeText != nil {
		return escapeText(text)
	}
	return text
}
