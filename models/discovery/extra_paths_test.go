package discovery

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/models/discovery/discoverytest"
)

// setUpComfyUI puts a LoRA in each of several directories outside a ComfyUI search path that has this config.
// ROOT in config is replaced by their common parent.
func setUpComfyUI(t *testing.T, config string) (root string) {
	discoverytest.SetTempHome(t)
	root = t.TempDir()
	for _, variable := range []string{"HOME", "USERPROFILE", "MODEL_ROOT"} {
		t.Setenv(variable, root)
	}
	for _, name := range []string{"store/a/first", "store/b/second", "store/nodes/third"} {
		discoverytest.WriteSafetensors(t, root, name+".safetensors", discoverytest.LoRAShapes)
	}
	config = strings.ReplaceAll(config, "ROOT/", filepath.ToSlash(root)+"/")
	discoverytest.WriteFile(t, root, "portable/ComfyUI/extra_model_paths.yaml", config)
	if _, err := DefaultScanner.AddSearchPath(filepath.Join(root, "portable")); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestExtraModelPathsAreSearched(t *testing.T) {
	const both = "first second"
	for name, testCase := range map[string]struct{ config, expectedNames, expectedError string }{
		"block scalar": {
			config:        "ui:\n  base_path: ROOT/store\n  loras: |\n    a\n\n    b/\n",
			expectedNames: both,
		},
		"relative base": {
			config:        "ui:\n  base_path: ../../store\n  is_default: true\n  loras: a\n  vae:\n",
			expectedNames: "first",
		},
		"no base": {
			config:        "ui:\n  loras: ../../store/a\nempty:\nother:\n  loras: ROOT/store/b\n",
			expectedNames: both,
		},
		"absolute entry": {
			config:        "ui:\n  base_path: ROOT/absent\n  loras: ROOT/store/b\n",
			expectedNames: "second",
		},
		"home": {
			config:        "ui:\n  base_path: ~/store\n  loras: a\n",
			expectedNames: "first",
		},
		"variable": {
			config:        "ui:\n  base_path: ${MODEL_ROOT}/store\n  loras: a\n",
			expectedNames: "first",
		},
		"BOM and CRLF": {
			config:        "\ufeffui:\r\n  base_path: ROOT/store\r\n  loras: |\r\n    a\r\n    b\r\n",
			expectedNames: both,
		},
		"repeated key": {
			config:        "ui:\n  base_path: ROOT/store\n  loras: a\n  loras: b\n",
			expectedNames: "second",
		},
		"merge key": {
			config:        "x: &x\n  base_path: ROOT/store\nui:\n  <<: *x\n  loras: a\n",
			expectedNames: "first",
		},
		"custom nodes": {
			config: "ui:\n  base_path: ROOT/store\n  custom_nodes: nodes\n  vae: absent\n",
		},
		"cycle": {
			config:        "ui:\n  base_path: .\n  loras: |\n    .\n    ../../store/a\n",
			expectedNames: "first",
		},
		"placeholder": {
			config: "a111:\n  base_path: path/to/webui/\n  loras: models/Lora\n",
		},
		"only comments": {
			config: "#ui:\n#  loras: a\n",
		},
		"unmounted base": {
			config:        "ui:\n  base_path: ROOT/drive\n  loras: a\n  vae: b\n",
			expectedError: "drive does not exist",
		},
		"tab indent": {
			config:        "ui:\n\tloras: a\n",
			expectedError: "line 2",
		},
		"no section": {
			config:        "# comment\nloras: a\n",
			expectedError: "line 2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			setUpComfyUI(t, testCase.config)
			entries, scanErrors := DefaultScanner.ListEntries(t.Context())
			var names []string
			for _, entry := range entries {
				names = append(names, entry.Name)
			}
			if !slices.Equal(names, strings.Fields(testCase.expectedNames)) {
				t.Errorf("names = %q, expected %q", names, testCase.expectedNames)
			}
			expectedCount := min(len(testCase.expectedError), 1)
			if len(scanErrors) != expectedCount || !strings.Contains(fmt.Sprint(scanErrors), testCase.expectedError) {
				t.Errorf("scanErrors = %v, expected %q", scanErrors, testCase.expectedError)
			}
		})
	}
}

func TestComponentsAreFoundThroughExtraPathsOutsideSearchPaths(t *testing.T) {
	discoverytest.SetTempHome(t)
	root := t.TempDir()
	expected := discoverytest.WriteSafetensors(t, root, "store/t5xxl.safetensors", discoverytest.NewT5Shapes(8))
	discoverytest.WriteFile(t, root, "ComfyUI/extra_model_paths.yaml", "ui:\n  text_encoders: ../store\n")
	const modelName = "ComfyUI/models/diffusion_models/base.safetensors"
	modelPath := discoverytest.WriteSafetensors(t, root, modelName, discoverytest.SD1Shapes)
	components := DefaultScanner.ListComponents(modelPath)
	if len(components) != 1 || components[0].Path != expected {
		t.Errorf("components = %+v, expected %s", components, expected)
	}
}

func TestExtraPathsBesideAddedModelsDirectoryAreSearched(t *testing.T) {
	for directoryName, expectedCount := range map[string]int{"models": 1, "output": 0} {
		discoverytest.SetTempHome(t)
		root := t.TempDir()
		discoverytest.WriteSafetensors(t, root, "store/ink.safetensors", discoverytest.LoRAShapes)
		discoverytest.WriteFile(t, root, "ComfyUI/extra_model_paths.yaml", "ui:\n  loras: ../store\n")
		discoverytest.WriteFile(t, root, "ComfyUI/"+directoryName+"/placeholder", "")
		if _, err := DefaultScanner.AddSearchPath(filepath.Join(root, "ComfyUI", directoryName)); err != nil {
			t.Fatal(err)
		}
		entries, scanErrors := DefaultScanner.ListEntries(t.Context())
		if len(entries) != expectedCount || len(scanErrors) != 0 {
			t.Errorf("%s: entries = %v, errors = %v, expected %d", directoryName, entries, scanErrors, expectedCount)
		}
	}
}
