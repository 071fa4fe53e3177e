package sweep

import (
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/request"
)

// formatLabels returns the label of each value in an image grid.
func (a Axis) formatLabels() []string {
	if a.labels != nil {
		return a.labels
	}
	labels := make([]string, len(a.Values))
	rename := selectDistinctNames(a.Values, a.buildRequest)
	for i, value := range a.Values {
		switch {
		case a.Key == ModelSetting.Key:
			labels[i] = findUniquePathSuffix(value, a.Values)
		case a.Kind == request.KindText && value == "":
			labels[i] = "no " + a.Label
			if a.Label[1:] == strings.ToLower(a.Label[1:]) { // LoRAs and VAE keep their capitals
				labels[i] = strings.ToLower(labels[i])
			}
		default:
			labels[i] = a.FormatLabel(a.FormatValue(a.buildRequest(value).MapFileNames(rename)))
		}
	}
	return labels
}

// buildRequest returns the default request with the axis's setting at value, which NewAxis has validated.
func (a Axis) buildRequest(value string) request.Request {
	req, _ := request.DefaultRequest.WithSetting(a.Key, value)
	return req
}

// selectDistinctNames returns a function that maps the path of each LoRA or VAE in the requests of items to its
// redacted name. If several paths have one name, such as last.safetensors of two training runs, it returns a unique
// suffix instead.
func selectDistinctNames[T any](items []T, getRequest func(T) request.Request) func(string) string {
	pathsByName := map[string][]string{}
	for _, item := range items {
		getRequest(item).MapFileNames(func(path string) string {
			name := request.RedactPath(path)
			if !slices.Contains(pathsByName[name], path) {
				pathsByName[name] = append(pathsByName[name], path)
			}
			return name
		})
	}
	return func(path string) string {
		name := request.RedactPath(path)
		if len(pathsByName[name]) > 1 {
			return findUniquePathSuffix(path, pathsByName[name])
		}
		return name
	}
}

// findUniquePathSuffix returns the fewest trailing components of path that distinguish it from the rest of allPaths.
// Users share image grids, so labels omit the leading components.
func findUniquePathSuffix(path string, allPaths []string) string {
	for componentCount := 1; ; componentCount++ {
		suffix := getPathSuffix(path, componentCount)
		hasSameSuffix := func(other string) bool {
			return other != path && getPathSuffix(other, componentCount) == suffix
		}
		if componentCount >= len(path) || !slices.ContainsFunc(allPaths, hasSameSuffix) {
			return suffix
		}
	}
}

func getPathSuffix(path string, componentCount int) string {
	components := strings.Split(filepath.ToSlash(filepath.Clean(path)), "/")
	return strings.Join(components[max(0, len(components)-componentCount):], "/")
}
