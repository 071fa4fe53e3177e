package models

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"eddy/models"
	"eddy/models/catalog"
	"eddy/models/discovery"
	"eddy/ui/widgets"
)

// A listItem is the data of one row: an installed item or a catalog entry.
type listItem struct {
	category       *category
	kind           discovery.Kind
	reference      string // loads or downloads the item
	title, summary string
	details        string // shown below the list
	path           string
	hasWarning     bool   // summary describes a problem
	actionLabel    string // empty for a row without a button
	searchText     string // normalized
}

// The labels of a row's button.
const (
	actionUse           = "Use"
	actionInUse         = "In use"
	actionDownload      = "Download"
	actionStop          = "Stop"
	actionGetComponents = "Get files"
)

func newInstalledListItem(installed models.InstalledItem) listItem {
	family := installed.FormatFamily()
	size := humanize.Bytes(uint64(installed.SizeBytes))
	item := listItem{
		category:    findCategory(installed.Kind),
		kind:        installed.Kind,
		reference:   installed.Name,
		title:       installed.Name,
		summary:     joinNonEmpty(family, size, installed.DescribeMemoryFit()),
		details:     cmp.Or(installed.Path, "It is built into Eddy."),
		path:        installed.Path,
		hasWarning:  !installed.FitsInMemory(),
		actionLabel: actionUse,
	}
	if installed.ErrorMessage != "" {
		message := strings.TrimPrefix(installed.ErrorMessage, installed.Name+" ")
		reason := widgets.FormatError(errors.New(strings.TrimPrefix(message, "is ")))
		item.summary = joinNonEmpty(size, reason)
		item.details = installed.Path + "\n" + reason
		item.hasWarning = true
		item.actionLabel = ""
		if installed.IsPartialDownload {
			item.actionLabel = actionDownload
		}
	}
	if installed.ComponentDownloads != nil { // loading the model offers these downloads
		item.summary = joinNonEmpty(family, item.summary)
		item.actionLabel = actionGetComponents
	}
	if installed.Kind == discovery.TextEncoder {
		item.actionLabel = ""
	}
	return item.withSearchText(family)
}

func listCatalogItems(loader models.Loader) (items []listItem) {
	for _, entry := range catalog.ListEntries() {
		summary := joinNonEmpty(entry.FormatDetails()...)
		item := listItem{
			category:    catalogCategory,
			kind:        entry.Kind,
			reference:   entry.Name,
			title:       joinNonEmpty(entry.Title, entry.Description),
			summary:     summary,
			details:     entry.Name + "\n" + summary,
			hasWarning:  !entry.EstimateMemory().FitsInMemory(),
			actionLabel: actionDownload,
		}
		if loader.IsDownloaded(entry) {
			item.actionLabel = actionUse
		}
		items = append(items, item.withSearchText(entry.License))
	}
	return items
}

// withSearchText returns item, searchable by its title, reference and path, and by keywords.
func (item listItem) withSearchText(keywords string) listItem {
	item.searchText = normalizeSearchText(joinNonEmpty(item.title, item.reference, item.path, keywords))
	return item
}

func (item listItem) matchesAllTerms(terms []string) bool {
	return !slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(item.searchText, term) })
}

// normalizeSearchText makes a search insensitive to case and to the path separator.
func normalizeSearchText(text string) string {
	return strings.ToLower(strings.ReplaceAll(text, `\`, "/"))
}

func joinNonEmpty(texts ...string) string {
	nonEmpty := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
	return strings.Join(nonEmpty, " · ")
}
