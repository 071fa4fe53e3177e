package discovery

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/weights"
)

// A Component is a text encoder or a VAE, either standalone or inside a diffusers directory.
type Component struct {
	Item
	Source         weights.Source
	ChannelCount   int    // the hidden size of a text encoder, or the latent channel count of a VAE
	LatentFamily   string // of a VAE, if known; Stable Diffusion 2 has the latent family of Stable Diffusion 1
	PipelineFamily string // the family of the pipeline that contains it, or ""
	SearchDistance int    // 0 in the checkpoint's directory, and higher in each directory that is searched later
	Err            error  // set for an unreadable quantized file, which has no Kind and no Source

	scanner Scanner
}

// componentDirectoryNames are the lowercase names of the directories that ComfyUI, Forge and A1111 use for components.
var componentDirectoryNames = []string{"text_encoders", "text_encoder", "clip", "t5", "vae"}

// maxNearbyDirectoryCount prevents a full search of the home directory for a checkpoint that is stored there.
const maxNearbyDirectoryCount = 300

// ListComponents returns the components beside and under the checkpoint at modelPath, in the component directories
// near it, and in the search paths.
func (s Scanner) ListComponents(modelPath string) (components []Component) {
	modelDirectory := fsutil.NewOSDirectory(filepath.Dir(modelPath)).Name
	isVisited := map[string]bool{}
	collectComponents := func(w *walker, distance int) {
		candidates := slices.DeleteFunc(w.candidates, func(c candidatePath) bool { return isVisited[c.path] })
		for _, entry := range s.identifyCandidates(candidates) {
			for _, component := range s.listEntryComponents(entry) {
				if filepath.Dir(entry.Path) != modelDirectory {
					component.SearchDistance = distance
				}
				components = append(components, component)
			}
			isVisited[entry.candidate.path] = true
		}
	}
	directories := append([]string{modelDirectory}, listNearbyDirectories(modelDirectory)...)
	for i, directory := range directories {
		w := newWalker()
		_ = w.walkRoot(directory, maxNearbyDirectoryCount)
		collectComponents(w, 1+i)
	}
	collectComponents(s.scanSearchPaths(), 1+len(directories))
	return components
}

// MayBeEncoder reports whether the path of c suggests a text encoder of this architecture.
func (c Component) MayBeEncoder(architecture string) bool {
	fileName := strings.ToLower(filepath.Base(c.Path))
	directoryName := strings.ToLower(filepath.Base(filepath.Dir(c.Path)))
	return c.IsNamedAfter(architecture) || strings.HasPrefix(fileName, "text_encoder") ||
		directoryName != "vae" && slices.Contains(componentDirectoryNames, directoryName)
}

// IsNamedAfter reports whether the name of c contains architecture, as qwen_3_4b does Qwen3.
func (c Component) IsNamedAfter(architecture string) bool {
	name := strings.ReplaceAll(strings.ToLower(c.Name), "_", "")
	return strings.Contains(name, strings.ToLower(architecture))
}

// listNearbyDirectories returns the component directories in the three ancestors of directory and in their extra
// paths files, nearest first.
func listNearbyDirectories(directory string) (directories []string) {
	for range 3 {
		directory = filepath.Dir(directory)
		entries, _ := os.ReadDir(directory)
		for _, entry := range entries {
			path := filepath.Join(directory, entry.Name())
			if slices.Contains(componentDirectoryNames, strings.ToLower(entry.Name())) {
				directories = append(directories, path)
			} else if slices.Contains(extraPathsFileNames, entry.Name()) {
				directories = append(directories, listComponentDirectories(path)...)
			}
		}
	}
	return directories
}

// listComponentDirectories returns the directories of text encoders and VAEs in an extra paths file.
func listComponentDirectories(configPath string) (directories []string) {
	paths, _ := readExtraPaths(configPath) // ListEntries reports the error
	for _, path := range paths {
		if slices.Contains(componentDirectoryNames, path.key) {
			directories = append(directories, path.directory)
		}
	}
	return directories
}

func (s Scanner) listEntryComponents(entry Entry) (components []Component) {
	switch {
	case errors.Is(entry.Err, weights.ErrQuantization):
		return []Component{{Item: entry.Item, Err: entry.Err}}
	case entry.Kind == VAE, entry.Kind == TextEncoder:
		if component, ok := s.tryOpenComponent(entry.Path); ok {
			return []Component{component}
		}
	case entry.Kind == Model && entry.candidate.isDirectory:
		for _, name := range []string{"text_encoder", "text_encoder_2", "text_encoder_3", "vae"} {
			if component, ok := s.tryOpenComponent(filepath.Join(entry.Path, name)); ok {
				component.PipelineFamily = entry.Family
				component.LatentFamily = cmp.Or(s.findLatentFamily(entry.Family), component.LatentFamily)
				components = append(components, component)
			}
		}
	}
	return components
}

// tryOpenComponent reports false if OpenComponent fails, except for a quantized file, whose error it stores in Err.
func (s Scanner) tryOpenComponent(path string) (Component, bool) {
	component, err := s.OpenComponent(path)
	if errors.Is(err, weights.ErrQuantization) {
		return Component{Item: component.Item, Err: err}, true
	}
	return component, err == nil
}

// OpenComponent reads the headers of the file or directory at path. Kind is empty unless it is a text encoder or a VAE.
func (s Scanner) OpenComponent(path string) (Component, error) {
	component := Component{Path: path, Name: DeriveItemName(path), scanner: s}
	metadata, err := component.openWeights()
	if err != nil {
		return component, err
	}
	shapes := TensorShapes(component.Source.Shapes())
	switch detected := s.classifyTensors(shapes, metadata); detected.Kind {
	case VAE:
		component.Kind = VAE
		component.Family = detected.Family
		component.ChannelCount = max(
			shapes.FindInChannels("decoder.conv_in.weight"), shapes.FindInChannels("decoder.conv1.weight"))
		component.LatentFamily = s.detectLatentFamily(component, metadata)
	case TextEncoder:
		component.Kind = TextEncoder
		component.Family, component.ChannelCount = shapes.detectEncoder()
	}
	return component, nil
}

// openWeights sets Source and SizeBytes, and returns the header metadata of a single file.
func (c *Component) openWeights() (metadata map[string]string, err error) {
	if directory := fsutil.NewOSDirectory(c.Path); directory.HasEntry(configFileName) {
		c.SizeBytes = SumFileSizes(directory.FS, "*.safetensors")
		c.Source, err = weights.Open(directory, "model")
		if err != nil && !errors.Is(err, weights.ErrQuantization) {
			c.Source, err = weights.Open(directory, "diffusion_pytorch_model")
		}
		return nil, err
	}
	file, err := weights.OpenPath(c.Path)
	if err != nil {
		return nil, err
	}
	c.Source = file
	c.SizeBytes = getFileSize(c.Path)
	return file.Metadata, nil
}
