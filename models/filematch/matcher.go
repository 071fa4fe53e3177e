// Package filematch finds the local model, LoRAs and VAE that an image's generation parameters record.
package filematch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/metadata"
	"eddy/engine/request"
	"eddy/models"
	"eddy/models/contenthash"
	"eddy/models/discovery"
	"eddy/models/locator"
)

// A FileMatcher finds the model, LoRAs and VAE of an image, by content hash and by name, among the files that are
// installed or were used before. It never takes a name for a path, and returns nothing that would start a download.
type FileMatcher struct {
	// DefersModelHash accepts the only model with the recorded name if hashing it would take long.
	// The caller then compares the hashes with DescribeChangedFile.
	DefersModelHash bool
	// IsIncomplete is set once a file that might have changed the result was too large to hash.
	IsIncomplete bool

	ctx          context.Context
	locator      locator.Locator
	usedPaths    usedPathStore
	reportStatus func(string)
	isExhaustive bool
	byteBudget   int64 // for the quick pass over the candidates of each file
}

// NewQuickMatcher returns a FileMatcher that hashes for under a second, for each file that it looks for.
func NewQuickMatcher(loader models.Loader) *FileMatcher {
	return &FileMatcher{
		ctx:          context.Background(),
		locator:      loader.Locator(),
		usedPaths:    openUsedPaths(loader),
		reportStatus: func(string) {},
		byteBudget:   quickHashBudgetBytes,
	}
}

// NewExhaustiveMatcher returns a FileMatcher that hashes as many files as necessary.
func NewExhaustiveMatcher(ctx context.Context, loader models.Loader, reportStatus func(string)) *FileMatcher {
	matcher := NewQuickMatcher(loader)
	matcher.ctx = ctx
	matcher.reportStatus = reportStatus
	matcher.isExhaustive = true
	return matcher
}

// MatchOverrides returns params with a local reference for its VAE and each LoRA, omitting those that are not found.
func (m *FileMatcher) MatchOverrides(params metadata.ImportedParameters) metadata.ImportedParameters {
	params.SettingValues = maps.Clone(params.SettingValues)
	params.Unsupported = slices.Clone(params.Unsupported)
	var loras []request.LoRA
	occurrenceCounts := map[string]int{}
	for _, lora := range params.LoRAs() {
		hash := selectHash(params.Hashes.LoRAs, lora.Name, occurrenceCounts[lora.Name])
		occurrenceCounts[lora.Name]++
		lora.Name = m.matchFile(&params, discovery.LoRA, lora.Name, hash)
		if lora.Name != "" {
			loras = append(loras, lora)
		}
	}
	params.SetLoRAs(loras)
	if vaeName := params.SettingValues["vae"]; vaeName != "" {
		params.SettingValues["vae"] = m.matchFile(&params, discovery.VAE, vaeName, params.Hashes.VAE)
	}
	for _, name := range params.Embeddings[:min(len(params.Embeddings), request.MaxLoRACount)] {
		m.checkEmbedding(&params, name)
	}
	return params
}

// selectHash returns the hash for one occurrence of name, or "". A1111 lists a repeated LoRA once.
func selectHash(list engine.HashList, name string, occurrenceIndex int) string {
	hashes := list.FindHashes(name)
	if len(hashes) == 0 {
		return ""
	}
	return hashes[min(occurrenceIndex, len(hashes)-1)]
}

// checkEmbedding only warns, since a prompt selects an embedding by its installed name.
func (m *FileMatcher) checkEmbedding(params *metadata.ImportedParameters, name string) {
	reference := m.matchFile(params, discovery.Embedding, name, selectHash(params.Hashes.Embeddings, name, 0))
	currentName := discovery.DeriveItemName(reference)
	if reference != "" && !strings.EqualFold(currentName, discovery.DeriveItemName(name)) {
		params.AddUnsupported("The embedding %.100q is now called %q; write that name in the prompt.",
			name, currentName)
	}
}

// MatchModel returns a reference to the model of params, or "", and params with the warnings about the model first.
func (m *FileMatcher) MatchModel(params metadata.ImportedParameters) (string, metadata.ImportedParameters) {
	annotated := params
	annotated.Unsupported = nil
	var source string
	switch {
	case params.Model == "" && params.Hashes.Model == "":
		annotated.AddUnsupported("It does not name its model.")
	case params.Model == models.BuiltInModelName:
		source = models.BuiltInModelName
	default:
		name := cmp.Or(params.Model, params.Hashes.Model)
		source = m.matchFile(&annotated, discovery.Model, name, params.Hashes.Model)
	}
	annotated.Unsupported = append(annotated.Unsupported, params.Unsupported...)
	return source, annotated
}

// matchFile returns a reference to the file with this hash, or else with this name, or "".
func (m *FileMatcher) matchFile(params *metadata.ImportedParameters, kind discovery.Kind, name, hash string) string {
	isFromEddy := params.Program == metadata.ProgramEddy
	named := m.findNamedFiles(kind, name, isFromEddy)
	format, isComputable := contenthash.DetectFormat(kind, hash)
	search := &hashSearch{
		ctx:          m.ctx,
		locator:      m.locator,
		usedPaths:    m.usedPaths,
		reportStatus: m.reportStatus,
		kind:         kind,
		format:       format,
		hash:         strings.ToLower(hash),
		isFromEddy:   isFromEddy,
		byteBudget:   m.byteBudget,
		isDifferent:  map[string]bool{},
	}
	if isComputable {
		if path := m.findByHash(search, name, named.paths); path != "" {
			return m.formatReference(named, path)
		}
	}
	switch {
	case len(named.paths) == 0 && search.hasSkipped:
		params.AddUnsupported("No %s is called %.100q, and Eddy has yet to hash the large files, "+
			"among which it may have another name.", kind.DisplayName(), name)
		return ""
	case len(named.paths) == 0:
		params.AddUnsupported("The %s %.100q is not among those on this computer.", kind.DisplayName(), name)
		return ""
	case search.isDifferent[named.paths[0]]:
		params.AddUnsupported("%s", DescribeChangedFile(kind, named.paths[0], hash))
	case len(named.paths) > 1:
		params.AddUnsupported("Several %ss are called %.100q. Eddy takes the one that was used last, %s.",
			kind.DisplayName(), name, named.paths[0])
	}
	return m.formatReference(named, named.paths[0])
}

// DescribeChangedFile is the warning for a file that has the recorded name but not recordedHash.
func DescribeChangedFile(kind discovery.Kind, path, recordedHash string) string {
	return fmt.Sprintf("The %s %s has changed: its hash differs from the recorded %.12s, so the image will differ. "+
		"Restore the original file, under any name, to repeat the image.", kind.DisplayName(), path, recordedHash)
}

// findByHash first compares the files that are quick to hash.
func (m *FileMatcher) findByHash(search *hashSearch, name string, namedPaths []string) string {
	if path := search.findMatch(namedPaths); path != "" {
		return path
	}
	isDeferred := m.DefersModelHash && search.kind == discovery.Model && search.format == contenthash.FileFormat &&
		len(namedPaths) == 1 && search.hasSkipped
	candidates := slices.Concat(namedPaths, search.listCandidates(name))
	path := search.findMatch(candidates)
	if path == "" && search.hasSkipped && m.isExhaustive && !isDeferred {
		search.byteBudget = math.MaxInt64
		search.hasSkipped = false
		path = search.findMatch(candidates)
	}
	m.IsIncomplete = m.IsIncomplete || path == "" && search.hasSkipped
	return path
}

// namedFiles are the files that have a recorded name.
type namedFiles struct {
	kind          discovery.Kind
	paths         []string // the most recently used first
	installedName string   // empty if none is installed
}

func (m *FileMatcher) findNamedFiles(kind discovery.Kind, name string, isFromEddy bool) namedFiles {
	shortName := name
	if !isFromEddy { // another program's directories and extensions need not be those here
		shortName = discovery.DeriveItemName(path.Base(strings.ReplaceAll(name, `\`, "/")))
	}
	named := namedFiles{kind: kind, paths: m.usedPaths.listExistingPaths(kind, name)}
	for _, spelling := range slices.Compact([]string{name, shortName}) {
		if path, err := m.locator.FindPath(kind, spelling); err == nil {
			named.installedName = spelling
			if !slices.Contains(named.paths, path) {
				named.paths = append(named.paths, path)
			}
			break
		}
	}
	if len(named.paths) == 0 {
		named.paths = m.usedPaths.listExistingPaths(kind, shortName)
	}
	return named
}

// formatReference prefers an installed name, which is shorter, if that resolves to path and to nothing else.
func (m *FileMatcher) formatReference(named namedFiles, path string) string {
	name := named.installedName
	if !slices.Equal(named.paths, []string{path}) {
		name = discovery.DeriveItemName(path)
	}
	_, statErr := os.Stat(name)
	if statErr == nil || named.kind == discovery.Model || m.locator.IsHubReference(name) {
		return path
	}
	if installedPath, err := m.locator.FindPath(named.kind, name); err != nil || installedPath != path {
		return path
	}
	return name
}
