package models

import (
	"os"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/models"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/hub/hubtest"
	"eddy/ui/apptest"
)

type fixture struct {
	apptest.Fixture
	*Tab
	t         *testing.T
	usedItems []string // the kind and the name of each Navigator.UseItem call
}

func newFixture(t *testing.T) *fixture {
	discoverytest.SetTempHome(t)
	return startFixture(t)
}

// newHubFixture returns a fixture that downloads from a server with repos.
func newHubFixture(t *testing.T, repos map[string]hubtest.Files) (*fixture, *hubtest.Hub) {
	discoverytest.SetTempHome(t)
	server := hubtest.New(t, repos)
	return startFixture(t), server
}

// startFixture returns a fixture for the current environment.
func startFixture(t *testing.T) *fixture {
	f := &fixture{Fixture: apptest.RestartApp(t, apptest.NewStubLoader(&enginetest.Model{})), t: t}
	f.Navigator.OnUseItem = func(kind discovery.Kind, name string) {
		f.usedItems = append(f.usedItems, string(kind)+" "+name)
	}
	builtInFS := os.DirFS(devicetest.ResolveRepoPath("models/testdata/tiny-flux"))
	deps := Dependencies{
		Loader:      models.NewLoader(builtInFS, appconfig.LoadConfig()),
		Window:      f.Window,
		ActiveModel: f.ActiveModel,
		Scheduler:   f.Scheduler,
		Notifier:    f.Notifier,
		Navigator:   f.Navigator,
		Dialogs:     f.Dialogs,
		FileManager: f.FileManager,
	}
	f.Tab = New(deps)
	f.Navigator.OnDownloadMissingComponents = f.DownloadMissingComponents
	f.ShowView(f.View())
	f.SetShown(true)
	f.waitUntilIdle()
	return f
}

func (f *fixture) waitUntilIdle() {
	f.WaitUntil("the jobs to finish", func() bool { return f.cancelScan == nil && len(f.downloads.cancelFuncs) == 0 })
}

// runAndWaitForScan calls action, and waits for the scan that it triggers.
func (f *fixture) runAndWaitForScan(action func()) {
	initialCount := f.scanCount
	action()
	f.WaitUntil("a scan", func() bool { return f.scanCount > initialCount })
	f.waitUntilIdle()
}

// listVisibleRows returns the rendered rows, from the top.
func (f *fixture) listVisibleRows() (rows []*listRow) {
	for _, object := range test.LaidOutObjects(f.browser.list) {
		if row, ok := object.(*listRow); ok {
			rows = append(rows, row)
		}
	}
	getTop := func(row *listRow) float32 { return fyne.CurrentApp().Driver().AbsolutePositionForObject(row).Y }
	slices.SortFunc(rows, func(a, b *listRow) int { return int(getTop(a) - getTop(b)) })
	return rows
}

// assertRows selects c, and returns its rows. Each of patterns is a row's prefix and suffix, separated by "…".
func (f *fixture) assertRows(c *category, patterns ...string) []*listRow {
	f.t.Helper()
	test.Tap(f.browser.categoryButtons[c])
	rows := f.listVisibleRows()
	if len(rows) != len(patterns) {
		f.t.Fatalf("%s has %d rows, expected %q", c.label, len(rows), patterns)
	}
	for i, row := range rows {
		actual := row.titleLabel.Text + " " + row.summaryLabel.Text
		if row.button.Visible() {
			actual += " [" + row.button.Text + "]"
		}
		prefix, suffix, _ := strings.Cut(patterns[i], "…")
		if !strings.HasPrefix(actual, prefix) || !strings.HasSuffix(actual, suffix) {
			f.t.Errorf("%s: row %d = %q, expected %q", c.label, i, actual, patterns[i])
		}
	}
	return rows
}
