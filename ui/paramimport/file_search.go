package paramimport

import (
	"context"
	"maps"
	"slices"
	"strings"

	"eddy/engine/metadata"
	"eddy/engine/modelcache"
	"eddy/models"
	"eddy/models/filematch"
	"eddy/ui/widgets"
)

// A matchResult holds imported parameters whose file names have been resolved to local files.
type matchResult struct {
	modelReference string // empty if the model was not found
	parameters     metadata.ImportedParameters
}

func (r matchResult) clone() matchResult {
	r.parameters.SettingValues = maps.Clone(r.parameters.SettingValues)
	r.parameters.Unsupported = slices.Clone(r.parameters.Unsupported)
	return r
}

// A fileSearch resolves the file names in parameters.
type fileSearch struct {
	loader     models.Loader
	parameters metadata.ImportedParameters
	// activeReference is that of the active model if it has the recorded name, and otherwise empty.
	// It may be another spelling of the path that the search finds.
	activeReference string
	onMatch         func(matchResult)
}

// matchFiles prefers activeReference, unless the recorded model hash identifies another file.
func (s fileSearch) matchFiles(matcher *filematch.FileMatcher) matchResult {
	parameters := s.parameters
	reference, withWarnings := matcher.MatchModel(parameters)
	if reference != "" || s.activeReference == "" {
		parameters = withWarnings
	}
	isOtherFile := reference != "" && parameters.Hashes.Model != "" &&
		!s.loader.IsSameModel(reference, s.activeReference)
	if s.activeReference != "" && !isOtherFile {
		reference = s.activeReference
	}
	return matchResult{modelReference: reference, parameters: matcher.MatchOverrides(parameters)}
}

// findLocalFiles searches in the background without hashing large files, and calls onMatch on the UI goroutine.
// It calls onMatch again if hashing those files finds more and the user accepts the result.
func (i *Importer) findLocalFiles(parameters metadata.ImportedParameters, onMatch func(matchResult)) {
	activeModel := i.deps.ActiveModel
	search := fileSearch{loader: activeModel.Loader, parameters: parameters, onMatch: onMatch}
	if activeModel.Model != nil && !activeModel.IsLoading() && activeModel.Info().Name == parameters.Model {
		search.activeReference = activeModel.Reference
	}
	if i.cancelHashing != nil {
		i.cancelHashing()
	}
	var result matchResult
	matcher := filematch.NewQuickMatcher(search.loader)
	i.deps.Scheduler.SubmitLookupJob(func(context.Context, *modelcache.ModelCache) error {
		result = search.matchFiles(matcher)
		return nil
	}, func(error) {
		if matcher.IsIncomplete {
			i.hashLargeFiles(search, result.clone())
		}
		onMatch(result)
	})
}

// hashLargeFiles repeats an incomplete search in the background.
func (i *Importer) hashLargeFiles(search fileSearch, quickResult matchResult) {
	i.cancelHashing = i.hashQueue.EnqueueJob(func(ctx context.Context) {
		fullResult := search.matchFiles(filematch.NewExhaustiveMatcher(ctx, search.loader, func(string) {}))
		if ctx.Err() == nil {
			widgets.RunOnUIThread(func() { i.reportHashedFiles(search, quickResult, fullResult) })
		}
	})
}

// reportHashedFiles shows a button that applies fullResult if it differs from quickResult, or else its new warnings.
func (i *Importer) reportHashedFiles(search fileSearch, quickResult, fullResult matchResult) {
	hasSameSettings := maps.Equal(fullResult.parameters.SettingValues, quickResult.parameters.SettingValues)
	if fullResult.modelReference != quickResult.modelReference || !hasSameSettings {
		const text = "Eddy found more of that image's files by their hashes."
		i.deps.Notifier.ShowAction(text, "Use them", func() { search.onMatch(fullResult) })
		return
	}
	newWarnings := slices.DeleteFunc(fullResult.parameters.Unsupported, func(warning string) bool {
		return slices.Contains(quickResult.parameters.Unsupported, warning)
	})
	if len(newWarnings) > 0 {
		i.deps.Notifier.ShowInfo(strings.Join(newWarnings, "\n"))
	}
}
