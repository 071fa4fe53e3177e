package discovery

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"eddy/engine/fsutil"
)

// extraPathsFileNames are those of the file in which ComfyUI and ComfyUI Desktop list further model directories.
var extraPathsFileNames = []string{"extra_model_paths.yaml", "extra_models_config.yaml"}

// nonModelKeys are the keys of a section that name no directory of models.
var nonModelKeys = []string{"base_path", "is_default", "custom_nodes", "download_model_base"}

// placeholderPrefix starts each base_path of the example that ComfyUI ships, which users often leave in the file.
const placeholderPrefix = "path/to/"

// An extraPath is a directory that an extra paths file lists.
type extraPath struct {
	key       string // the kind of model, such as loras
	directory string
	parent    string // base_path, or else the parent directory; only its absence is an error
}

// An overridingMap is a YAML mapping in which a repeated key overrides, as in PyYAML.
type overridingMap[T any] map[string]T

func (m *overridingMap[T]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected indented \"key: value\" lines", node.Line)
	}
	pairs := map[string][]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		pairs[pair[0].Value] = pair
	}
	unique := *node
	unique.Content = slices.Concat(slices.Collect(maps.Values(pairs))...)
	return unique.Decode((*map[string]T)(m))
}

// readExtraPaths follows ComfyUI: a value has one path per line, relative to the section's base_path, which is
// relative to the file. Only base_path may contain ~ and environment variables.
func readExtraPaths(configPath string) (paths []extraPath, err error) {
	configDirectory := filepath.Dir(configPath)
	text, err := fsutil.NewOSDirectory(configDirectory).ReadText(filepath.Base(configPath))
	if err != nil {
		return nil, err
	}
	var sections overridingMap[overridingMap[string]]
	if err := yaml.Unmarshal(text, &sections); err != nil {
		return nil, fmt.Errorf("cannot read the model directories in %s (%s); correct that file",
			configPath, strings.Join(strings.Fields(err.Error()), " "))
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		paths = append(paths, listSectionPaths(sections[name], configDirectory)...)
	}
	return paths, nil
}

func listSectionPaths(section map[string]string, configDirectory string) (paths []extraPath) {
	basePath := strings.TrimSpace(section["base_path"])
	if strings.HasPrefix(basePath, placeholderPrefix) {
		return nil
	}
	if basePath != "" {
		basePath = resolvePath(configDirectory, expandVariables(fsutil.ExpandHome(basePath)))
	}
	for _, key := range slices.Sorted(maps.Keys(section)) {
		for line := range strings.Lines(section[key]) {
			line = strings.TrimSpace(line)
			if line == "" || slices.Contains(nonModelKeys, key) {
				continue
			}
			directory := resolvePath(cmp.Or(basePath, configDirectory), line)
			parent := cmp.Or(basePath, filepath.Dir(directory))
			paths = append(paths, extraPath{key: key, directory: directory, parent: parent})
		}
	}
	return paths
}

func resolvePath(baseDirectory, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(baseDirectory, path)
}

var variableReferencePattern = regexp.MustCompile(`\$\w+|\$\{\w+\}|%\w+%`)

// expandVariables leaves a reference to an unset variable as it is, like Python's os.path.expandvars.
func expandVariables(path string) string {
	return variableReferencePattern.ReplaceAllStringFunc(path, func(reference string) string {
		return cmp.Or(os.Getenv(strings.Trim(reference, "${}%")), reference)
	})
}

// walkExtraPaths searches the directories that the file at configPath lists.
func (w *walker) walkExtraPaths(configPath string, maxDirectoryCount int) {
	paths, err := readExtraPaths(configPath)
	w.recordError(err)
	firstIndex := len(w.candidates)
	isReported := map[string]bool{}
	for _, path := range paths {
		directory := path.directory
		if !pathExists(path.parent) && !pathExists(directory) {
			directory = path.parent
		} else if !pathExists(directory) {
			continue
		}
		err := w.walkTree(directory, maxDirectoryCount)
		if err != nil && !isReported[directory] {
			isReported[directory] = true
			w.recordError(fmt.Errorf("in %s: %w", configPath, err))
		}
	}
	for index := firstIndex; index < len(w.candidates); index++ {
		w.candidates[index].extraPathsFilePath = configPath
	}
}

// listParentConfigs returns the extra paths files beside directory if that is ComfyUI's models directory, which users
// often add instead of ComfyUI's own. It omits those that the walk has found already.
func (w *walker) listParentConfigs(directory string) (configPaths []string) {
	parent := filepath.Dir(filepath.Clean(directory))
	resolvedParent, _ := filepath.EvalSymlinks(parent)
	if filepath.Base(directory) != "models" || w.isVisited[resolvedParent] {
		return nil
	}
	for _, name := range extraPathsFileNames {
		if configPath := filepath.Join(parent, name); pathExists(configPath) {
			configPaths = append(configPaths, configPath)
		}
	}
	return configPaths
}
