package imagegrid

import (
	"bytes"
	"io"
	"log"
	"path/filepath"
	"slices"
	"sync"
	"unicode"

	"github.com/go-text/typesetting/font"
	"github.com/go-text/typesetting/fontscan"
	"github.com/go-text/typesetting/harfbuzz"
	"github.com/go-text/typesetting/shaping"
	"github.com/rivo/uniseg"
	"golang.org/x/image/font/gofont/goregular"

	"eddy/engine/storage"
)

const emojiVariationSelector = '\ufe0f' // requests the color glyph of the preceding character

// preferredFontFamilies are the default families of Linux, Windows and macOS, tried in order before any other font.
// The emoji fonts are first, since text fonts have monochrome emoji.
var preferredFontFamilies = []string{
	"Noto Color Emoji", "Segoe UI Emoji", "Apple Color Emoji",
	"Noto Sans", "Noto Sans Arabic", "Noto Sans Hebrew", "Noto Sans Devanagari", "Noto Sans Thai", "Noto Sans CJK SC",
	"Segoe UI", "Nirmala UI", "Leelawadee UI", "Microsoft YaHei", "Malgun Gothic",
	"Helvetica Neue", "Geeza Pro", "Arial Hebrew", "Kohinoor Devanagari", "Thonburi", "Hiragino Sans GB",
	"Apple SD Gothic Neo",
	fontscan.SansSerif,
}

var loadBundledFont = sync.OnceValue(func() *font.Font {
	face, err := font.ParseTTF(bytes.NewReader(goregular.TTF))
	if err != nil {
		panic(err)
	}
	return face.Font
})

// A textShaper selects font faces and shapes text. Faces are stateful, so each method call on a Grid creates its own.
type textShaper struct {
	bundledFace     *font.Face
	loadSystemFonts func() *fontscan.FontMap // scans on the first call
	harfbuzz        shaping.HarfbuzzShaper
}

func newTextShaper() *textShaper {
	shaper := &textShaper{
		bundledFace:     font.NewFace(loadBundledFont()),
		loadSystemFonts: sync.OnceValue(scanSystemFonts),
	}
	shaper.harfbuzz.SetFontCacheSize(len(preferredFontFamilies))
	return shaper
}

// scanSystemFonts returns an empty map on failure. FindMissingGlyphs then reports the affected characters.
func scanSystemFonts() *fontscan.FontMap {
	fontMap := fontscan.NewFontMap(log.New(io.Discard, "", 0))
	_ = fontMap.UseSystemFonts(filepath.Join(storage.GetCacheDirectory(), "fonts"))
	fontMap.SetQuery(fontscan.Query{Families: preferredFontFamilies})
	return fontMap
}

// ResolveFace returns one face for all characters, so that shaping.Segmenter splits only by direction and script.
// A face per character would separate accents from their letters, and split emoji sequences.
func (s *textShaper) ResolveFace(rune) *font.Face { return s.bundledFace }

// splitByFace splits a run of one script at the grapheme boundaries where the face changes.
func (s *textShaper) splitByFace(run shaping.Input) []shaping.Input {
	var subruns []shaping.Input
	text := run.Text[run.RunStart:run.RunEnd]
	primaryFace := s.selectPrimaryFace(text)
	for graphemes := uniseg.NewGraphemes(string(text)); graphemes.Next(); run.RunStart = run.RunEnd {
		grapheme := graphemes.Runes()
		run.Face = s.selectFace(grapheme, primaryFace)
		run.RunEnd = run.RunStart + len(grapheme)
		if last := len(subruns) - 1; last >= 0 && subruns[last].Face == run.Face {
			subruns[last].RunEnd = run.RunEnd
		} else {
			subruns = append(subruns, run)
		}
	}
	return subruns
}

// selectPrimaryFace keeps words in one face if the bundled font has only some of their letters, as in Vietnamese.
func (s *textShaper) selectPrimaryFace(text []rune) *font.Face {
	for _, r := range text {
		isScriptLetter := unicode.IsLetter(r) && !unicode.Is(unicode.Common, r) // 𝛼 and ℝ belong to no script
		if isScriptLetter && isGlyphMissing(s.bundledFace, r) {
			return s.selectFace([]rune{r}, s.bundledFace)
		}
	}
	return s.bundledFace
}

func (s *textShaper) selectFace(grapheme []rune, primaryFace *font.Face) *font.Face {
	for _, face := range []*font.Face{primaryFace, s.bundledFace} {
		if hasAllGlyphs(face, grapheme) && !slices.Contains(grapheme, emojiVariationSelector) {
			return face
		}
	}
	for _, r := range grapheme {
		if face := s.loadSystemFonts().ResolveFace(r); face != nil && hasAllGlyphs(face, grapheme) {
			return face
		}
	}
	if len(grapheme) > 1 { // render the base letter even if no font has its combining mark
		return s.selectFace(grapheme[:1], primaryFace)
	}
	return s.bundledFace
}

func hasAllGlyphs(face *font.Face, text []rune) bool {
	return !slices.ContainsFunc(text, func(r rune) bool { return isGlyphMissing(face, r) })
}

func isGlyphMissing(face *font.Face, r rune) bool {
	glyph, found := face.NominalGlyph(r)
	if found && unicode.Is(unicode.So, r) { // layered color emoji (COLRv1) would render blank
		extents, _ := face.GlyphExtents(glyph)
		return extents.Width == 0
	}
	return !found && !harfbuzz.IsDefaultIgnorable(r)
}

// listMissingRunes returns the characters of text that have no glyph in their selected face.
func (s *textShaper) listMissingRunes(text []rune) (missing []rune) {
	for _, run := range s.splitIntoRuns(text) {
		for _, r := range text[run.RunStart:run.RunEnd] {
			if isGlyphMissing(run.Face, r) {
				missing = append(missing, r)
			}
		}
	}
	return missing
}
