package pipeline_test

import (
	"image"
	"strings"
	"testing"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/engine/pipeline"
)

func TestWarningsReportIneffectiveSettings(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	initImage := "image=" + storeImage(t, newRectangleMask(16, 16, image.Rectangle{}))
	for settings, expected := range map[string]string{
		"negative=blurry guidance=1":              "Negative prompt has no effect: at w = 1",
		"negative=blurry guidance=0.5":            "",
		"remedy=apg guidance=0.5":                 "Guidance method has no effect: it acts only above w = 1",
		"remedy=apg":                              "",
		"interval=0.2-0.6 guidance=1":             "interval has no effect: at w = 1",
		"interval=0-0.9":                          "the same steps start within",
		"interval=0.8-1":                          "(w) has no effect: no step starts",
		"interval=0.2-0.6":                        "",
		"guidance=0":                              "Prompt has no effect: at w = 0",
		"guidance=0 interval=0-0.5":               "",
		"guidance=7 negative=fox":                 "are the same",
		"sigma=2":                                 "acts only with the Euler–Maruyama",
		"sigma=5 sampler=euler-maruyama":          "Above 1.7",
		"sigma=0 sampler=euler-maruyama":          "same image as the default, euler",
		"sampler=ddim":                            "same image as the default, euler",
		"sampler=dpmpp-2m steps=3":                "same image as the default, euler",
		"sampler=dpmpp-2m":                        "",
		"schedule=uniform":                        "same noise levels",
		"schedule=karras":                         "",
		"variation=3":                             "the variation strength is 0",
		"variation-strength=0.3":                  "the variation seed equals the seed",
		"seed=3 variation=4 variation-strength=1": "Seed has no effect",
		"fast=on":                                 "Fast has no effect",
		"fast=on steps=5":                         "",
		"strength=0.3":                            "only with an init image",
		"upscale-strength=0.3":                    "only with a hires fix factor above 1",
		initImage + " strength=0.6":               "same image as the default, 0.75",
		initImage + " strength=0.3":               "",
		initImage + " strength=0":                 "is not denoised",
		initImage + " strength=1":                 "the init image has no effect",
	} {
		req := newTestRequest("fox")
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			req = devicetest.Must(req.WithSetting(name, value))
		}
		warnings := pipeline.CollectWarnings(&enginetest.Model{}, req)
		if len(warnings) != min(len(expected), 1) || !strings.Contains(strings.Join(warnings, ""), expected) {
			t.Errorf("%s: actual %q, expected %q", settings, warnings, expected)
		}
	}
}
