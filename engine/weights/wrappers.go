package weights

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// wrapperSegmentPattern matches what PyTorch's module wrappers insert into tensor names: torch.compile, DataParallel,
// FSDP and activation checkpointing. kohya's LoRA keys contain the first with underscores in place of dots.
var wrapperSegmentPattern = regexp.MustCompile(
	`(^|\.)(?:(?:_orig_mod|module|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.)+|(_)_orig_mod_`)

// stripWrapperSegments renames each entry to the name that it has in the unwrapped module.
// An entry whose new name already exists keeps its name, so that no tensor replaces another.
func (f *File) stripWrapperSegments() {
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		if !strings.Contains(name, "_mod") && !strings.Contains(name, "module.") { // far cheaper than the pattern
			continue
		}
		unwrapped := wrapperSegmentPattern.ReplaceAllString(name, "${1}${2}")
		if _, exists := f.entries[unwrapped]; !exists {
			f.entries[unwrapped] = f.entries[name]
			delete(f.entries, name)
		}
	}
}
