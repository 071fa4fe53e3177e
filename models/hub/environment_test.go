package hub

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCacheRootVariablePrecedence(t *testing.T) {
	isolateEnvironment(t)
	t.Setenv("HOME", "user")
	t.Setenv("USERPROFILE", "user")
	t.Setenv("XDG_CACHE_HOME", "")
	for _, test := range []struct{ variable, value, expected string }{ // in order of increasing precedence
		{variable: "HF_HOME", value: "", expected: "user/.cache/huggingface/hub"},
		{variable: "XDG_CACHE_HOME", value: "a", expected: "a/huggingface/hub"},
		{variable: "HF_HOME", value: "~/b", expected: "user/b/hub"},
		{variable: "HUGGINGFACE_HUB_CACHE", value: "c", expected: "c"},
		{variable: "HF_HUB_CACHE", value: "d", expected: "d"},
	} {
		t.Setenv(test.variable, test.value)
		if actual := filepath.ToSlash(NewClientFromEnvironment().cacheRoot); actual != test.expected {
			t.Errorf("%s=%s: cache root = %s, expected %s", test.variable, test.value, actual, test.expected)
		}
	}
}

func TestTokenVariablePrecedence(t *testing.T) {
	isolateEnvironment(t)
	customPath := filepath.Join(t.TempDir(), "custom")
	writeTextFile(t, "default\r\n", os.Getenv("HF_HOME"), "token")
	writeTextFile(t, "custom", customPath)
	for _, test := range []struct{ variable, value, expected string }{ // in order of increasing precedence
		{variable: "HF_TOKEN", value: "", expected: "default"},
		{variable: "HF_TOKEN_PATH", value: customPath, expected: "custom"},
		{variable: "HF_TOKEN", value: "explicit", expected: "explicit"},
		{variable: "HF_HUB_DISABLE_IMPLICIT_TOKEN", value: "True", expected: ""},
	} {
		t.Setenv(test.variable, test.value)
		if actual := NewClientFromEnvironment().loadToken(); actual != test.expected {
			t.Errorf("%s=%s: token = %q, expected %q", test.variable, test.value, actual, test.expected)
		}
	}
}
