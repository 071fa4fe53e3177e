package request

import (
	"fmt"
	"slices"
)

// The limits of the settings, which far exceed practical values.
const (
	MaxPromptLength         = 100_000 // characters
	maxGuidanceScale        = 100     // in absolute value
	MaxSteps                = 10_000
	maxDiffusionCoefficient = 100
	MinSideLength           = 16
	MaxSideLength           = 16_384
	maxImageCount           = 100_000
	MaxLoRACount            = 100
	maxLoRAStrength         = 100 // in absolute value
	maxClipSkip             = 32
	maxHiresScale           = 8
)

// A Setting describes one field of a Request for flags, files and the window.
type Setting struct {
	Key             string // in flags and files
	Label           string // in the window
	CaptionTemplate string // an image's caption, with _ for the value
	Hint            string
	Kind            SettingKind
	EnumOptions     []EnumOption // for KindEnum
	ModelSpecific   bool         // only some models support it

	Noun     string // in errors
	getValue func(Request) any
	setValue func(*Request, string) error
	// isOmittedAtDefault keeps a new setting from changing the metadata and sweep file names of existing requests.
	isOmittedAtDefault bool
}

// A SettingKind is the type of a setting's values, which determines the syntax of a list of them.
type SettingKind int

// The setting kinds.
const (
	KindOther SettingKind = iota
	KindText
	KindFloat
	KindInteger
	KindEnum
	KindBoolean
	KindImage     // a name in the image store
	KindImageList // an ImageList
)

// FormatValue returns the setting's value in r, in a form that Request.WithSetting parses.
func (s Setting) FormatValue(r Request) string { return fmt.Sprint(s.getValue(r)) }

// IsPersistedFor reports whether the files that record r include the setting.
func (s Setting) IsPersistedFor(r Request) bool {
	return !s.isOmittedAtDefault || s.FormatValue(r) != s.FormatValue(DefaultRequest)
}

// IsForTextConditioning reports whether the setting applies only to a text-conditioned model.
func (s Setting) IsForTextConditioning() bool {
	return slices.Contains([]string{"prompt", "negative", "guidance", "remedy", "interval"}, s.Key)
}

// IsForHiresPass reports whether the setting configures the hires pass.
func (s Setting) IsForHiresPass() bool { return s.Key == "upscale" || s.Key == "upscale-strength" }

// bindSetting returns s with accessors for field. The setter converts text with parse.
func bindSetting[T any](s Setting, field func(*Request) *T, parse func(string) (T, error)) Setting {
	s.getValue = func(r Request) any {
		if stringer, ok := any(*field(&r)).(fmt.Stringer); ok {
			return stringer.String()
		}
		return *field(&r)
	}
	s.setValue = func(r *Request, text string) (err error) {
		*field(r), err = parse(text)
		return err
	}
	return s
}

// LookupSetting returns the setting with this key.
func LookupSetting(key string) (Setting, bool) {
	i := slices.IndexFunc(Settings, func(s Setting) bool { return s.Key == key })
	if i < 0 {
		return Setting{}, false
	}
	return Settings[i], true
}
