package compare

import (
	"strings"

	"fyne.io/fyne/v2"

	"eddy/engine/request"
	"eddy/ui/widgets"
)

// AcceptDrop adds the files at paths to the Y axis if that varies the reference images and position is on the form.
// Otherwise it offers them to the reference image panel. It reports whether they were accepted.
func (t *Tab) AcceptDrop(position fyne.Position, paths []string) bool {
	if t.readYAxisSetting() != request.ReferenceImageKey {
		return t.references.AcceptDrop(position, paths)
	}
	if !widgets.ContainsPosition(t.form.View, position) {
		return false
	}
	values := strings.TrimRight(t.form.Field(yValuesKey).Text(), " |")
	t.setYValues(strings.Join(append([]string{values}, paths...), " | "))
	return true
}
