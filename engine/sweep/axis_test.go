package sweep

import (
	"errors"
	"strings"
	"testing"

	"eddy/engine/request"
)

func TestParseAxisAcceptsEachListSyntax(t *testing.T) {
	// Each row is a setting key, the expected values joined by "|", and equivalent lists.
	for _, row := range [][]string{
		{"w", "1|2|4", "1, 2, 4", "1 2 4", "1,2,4", " 1,2,4, ", "1;2;4", "1\n2\n4"},
		{"w", "1|2|4", "[1, 2, 4]", "１，２、４", "1.0, 2, 2, 4", "1-2, 4", "1-2,4"},
		{"w", "1|3|5|7|9", "1-9 (+2)", "1-9 [5]", "1 - 9 ( +2 )", "1–9(2)", "1..10 (+2)", "1-5 (+2), 7 9"},
		{"w", "1.5|2.5", "1,5; 2,5", "1,5;2,5", "1.5, 2.5", "1.5; 2.5", "1,5-2,5;", "1,5-2,5 (+1,0)"},
		{"w", "0.1|0.2|0.3", "0.1-0.3 (+0.1)", ".1-.3 [3]", "0.1-0.3 (+0,1)"},
		{"w", "3|2|1", "3-1", "3-1 (-1)", "3-1 [3]"},
		{"w", "-1|0|1", "-1-1", "−1, 0, 1", "-1 0 1"},
		{"w", "1|-1", "1 -1", "1, -1"},
		{"w", "0|10|20", "0-20 (+10)"},
		{"w", "1|1.3333|1.6667|2", "1-2 [4]"},
		{"steps", "1|6|10", "1-10 [3]", "1,6; 10"},
		{"seeds", "18446744073709551614|18446744073709551615", "18446744073709551614-18446744073709551615"},
		{"sampler", "euler-a|dpmpp-2m", "Euler a, DPM++ 2M", "euler-a dpmpp-2m", "euler_a|dpmpp_2m"},
		{"remedy", "none|rescale|apg", "all"},
		{"size", "64x64|32x48", "64, 32 x 48", "64x64 32x48"},
		{"interval", "0-1|0.2-0.8", "0-1, 0.2-0.8"},
		{"prompt", "a fox, flat|an owl", "a fox, flat | an owl", `"a fox, flat", an owl`},
		{"prompt", "a fox, flat|an owl", "a fox, flat\r\n\r\nan owl\n", "a fox, flat | an owl |"},
		{"lora", "ink:0|ink:0.5|ink:1", "ink:0-1 [3]", "ink:0, 0.5, 1", "ink:0 | ink:0.5 | ink", "ink:0,ink:.5,ink:1"},
		{"lora", "|ink:1, fox:0.5", " | ink, fox:0.5"},
		{"lora", "ink:0.5|fox:1", "ink:0.5\nfox:1"},
		{"negative", "|blurry", " | blurry", ",blurry"},
	} {
		key := row[0]
		expected := row[1]
		for _, list := range row[2:] {
			axis, err := ParseAxis(key, list)
			if err != nil || strings.Join(axis.Values, "|") != expected {
				t.Errorf("ParseAxis(%q, %q) = %q, %v, expected %s", key, list, axis.Values, err, expected)
			}
		}
	}
}

func TestParseAxisReportsCauseOfInvalidList(t *testing.T) {
	for _, testCase := range []struct{ key, list, expected string }{
		{key: "w", list: "1,5 2,5", expected: "a comma could"},
		{key: "w", list: "1,5, 2,5", expected: "a comma could"},
		{key: "steps", list: "1,000", expected: "a comma could"},
		{key: "w", list: "1,5-2,5", expected: "a comma could"},
		{key: "w", list: "1,5-3 [4]", expected: "a comma could"},
		{key: "w", list: "1,2,4; 8", expected: "a comma could"},
		{key: "sigma", list: "0-0.8", expected: "miss its end"},
		{key: "w", list: "", expected: "has 0 values"},
		{key: "w", list: "1, two", expected: `not "two"`},
		{key: "w", list: "1, NaN", expected: "must be a number"},
		{key: "w", list: "90-110", expected: `not "101"`},
		{key: "w", list: "1-9 (+0)", expected: "larger step"},
		{key: "w", list: "1-9 [1]", expected: "count of 2"},
		{key: "seed", list: "0-4000000000", expected: "more than 100000"},
		{key: "steps", list: "1-2 (+0.5)", expected: "an integer"},
		{key: "sampler", list: "euler, fast", expected: `not "fast"`},
		{key: "prompt", list: `a "fox, b`, expected: "with |"},
		{key: "color", list: "red", expected: "no setting"},
	} {
		_, err := ParseAxis(testCase.key, testCase.list)
		_, isValidationError := errors.AsType[request.ValidationError](err)
		if !isValidationError || !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("ParseAxis(%q, %q) error = %v, expected %q", testCase.key, testCase.list, err, testCase.expected)
		}
	}
}

func TestLabelsUseShortestUniquePathSuffix(t *testing.T) {
	const list = " | /home/zoe/a/last.safetensors, /home/zoe/ink.safetensors | /home/zoe/b/last.safetensors"
	const expected = "no LoRAs|LoRA a/last.safetensors:1, ink:1|LoRA b/last.safetensors:1"
	axis, err := ParseAxis("lora", list)
	if actual := strings.Join(axis.formatLabels(), "|"); err != nil || actual != expected {
		t.Errorf("labels = %q, %v, expected %q", actual, err, expected)
	}
}
