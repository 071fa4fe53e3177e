package logging

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"eddy/engine/appconfig"
	"eddy/engine/appconfig/configtest"
	"eddy/engine/enginetest"
	"eddy/models/hub"
)

func TestLogAndDiagnosticsRedactTokensAndHomeDirectory(t *testing.T) {
	homeDirectory := filepath.Join(t.TempDir(), "Zoë (private)")
	t.Setenv("HOME", homeDirectory)
	t.Setenv("USERPROFILE", homeDirectory)
	configtest.SetHome(t, filepath.Join(homeDirectory, "eddy"))
	t.Setenv("HF_TOKEN", "private-one")
	writer := Writer{Config: appconfig.LoadConfig(), Hub: hub.NewClientFromEnvironment()}
	modelPath := filepath.Join(homeDirectory, "m.safetensors")
	modelURL := &url.URL{Scheme: "file", Path: filepath.ToSlash(modelPath)}
	fmt.Fprintf(writer, "%s %q %s\n", modelPath, modelPath, modelURL)
	fmt.Fprintln(writer, "private-one, hf_privateAAAAAAAAAAAAAAAAAAAAAAAAAAA, Bearer private, "+
		"https://me:private@example.org/a and https://example.org/b?Signature=private")
	logContent, _ := os.ReadFile(FilePath(writer.Config))
	diagnostics := CollectDiagnostics(writer.Config, writer.Hub, &enginetest.Model{})
	for _, text := range []string{string(logContent), diagnostics} {
		if strings.Contains(text, "private") {
			t.Errorf("text contains a secret or the home directory:\n%s", text)
		}
		if strings.Count(text, "m.safetensors") != 3 || strings.Count(text, "example.org/") != 2 {
			t.Errorf("expected 3 file names and 2 hosts in:\n%s", text)
		}
	}
	for _, expected := range []string{"abacus", filepath.Join("~", "eddy", "gallery")} {
		if !strings.Contains(diagnostics, expected) {
			t.Errorf("expected %q in the diagnostics:\n%s", expected, diagnostics)
		}
	}
}

func TestWriterRotatesOversizedLog(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	writer := Writer{Config: appconfig.LoadConfig()}
	for _, entry := range []string{strings.Repeat("x", maxLogBytes+1), "new"} {
		fmt.Fprint(writer, entry)
	}
	if logContent, _ := os.ReadFile(FilePath(writer.Config)); string(logContent) != "new" {
		t.Errorf("log has %d bytes, expected only the last entry", len(logContent))
	}
}
