package request

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"eddy/engine/sampling"
)

func TestWithSettingNormalizesUserInput(t *testing.T) {
	for _, testCase := range []struct{ name, text, expected string }{
		{"guidance", " 2.50 ", "2.5"}, {"guidance", "2,5", "2.5"}, {"guidance", "−1", "-1"}, {"guidance", "0", "0"},
		{"guidance", "３．５", "3.5"},
		{"steps", "020", "20"}, {"steps", "10000", "10000"},
		{"sampler", "HEUN ", "heun"}, {"sampler", "euler_a", "euler-a"}, {"sampler", "DPM++ 2M SDE", "dpmpp-2m-sde"},
		{"interval", "0,1 – 0,8", "0.1-0.8"},
		{"seed", "0", "0"}, {"seed", "18446744073709551615", "18446744073709551615"},
		{"size", "512", "512x512"}, {"size", "512 × 768", "512x768"}, {"size", "64X32", "64x32"},
		{"size", "64*32", "64x32"},
		{"prompt", " a\nb ", " a\nb "},
	} {
		req, err := Request{}.WithSetting(testCase.name, testCase.text)
		if actual := req.FormatSettings()[testCase.name]; err != nil || actual != testCase.expected {
			t.Errorf("%s %q = %q (%v), expected %q", testCase.name, testCase.text, actual, err, testCase.expected)
		}
	}
}

func TestWithSettingRejectsInvalidValues(t *testing.T) {
	before := Request{GuidanceScale: 2, Steps: 3}
	for name, values := range map[string][]string{
		"guidance": {"NaN", "inf", "101", "", "high", "1,000", "1,2,4"},
		"steps":    {"0", "-1", "1000000000", "2.5", ""},
		"sampler":  {"ddim2", ""},
		"seed":     {"-1", "18446744073709551616", "x"},
		"size":     {"100000x100000", "0x0", "8", "512x", "1x2x3"},
		"prompt":   {"caf\xe9", "a\x00b", strings.Repeat("a", MaxPromptLength+1)},
		"interval": {"0.8-0.1", "0.5", "0-2"},
		"sigma":    {"-1", "NaN"},
		"color":    {"red"},
	} {
		for _, text := range values {
			after, err := before.WithSetting(name, text)
			if _, invalid := errors.AsType[ValidationError](err); !invalid || after != before ||
				!strings.Contains(err.Error(), name) {
				t.Errorf("%s %.20q: %v", name, text, err)
			}
		}
	}
}

func TestJSONRoundTripPreservesEverySetting(t *testing.T) {
	expected := Request{ // unkeyed, so that a new field fails to compile until it is covered
		"a: \"b\",\n<猫>", "12", 0.1 + 0.2, 7, "heun", "beta", 0.5, "apg", sampling.Interval{Start: 1e-9, End: 0.8},
		math.MaxUint64, Size{Width: 32, Height: 48}, true, "philox", 9, 0.25, "<lora:a, b:1:0.5>", "v", 2, "v", 2.5,
		"8", strings.Repeat("a", 32) + ".jpg", strings.Repeat("b", 32), 0.3, 1.5, 0.2,
		NewImageList(strings.Repeat("c", 32), strings.Repeat("d", 32)),
	}
	var actual Request
	text, _ := json.Marshal(expected)
	if err := json.Unmarshal(text, &actual); err != nil || actual != expected {
		t.Errorf("%s gave %v, %v", text, actual, err)
	}
}
