package dataset

import (
	"bytes"
	"image/color"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"golang.org/x/text/encoding/charmap"
)

func TestCameraAndDateDirectoriesHaveNoRepeats(t *testing.T) {
	for _, name := range []string{
		"104_FUJI", "101_PANA", "230_CAM1", "102_fuji", "100_FUJI (2)", "101_0412 beach", "DCIM/100_canon",
		"11_November", "3_mar", "5_May trip", "4_july_picnic", "9_june 2019", "24_Dezember", "15_août",
		"25_12_2023 party", "12_25_2023 party", "98_07_04 lake", "6_2021 hike", "23_12月",
		"100_NIKON", "101_CANON (2)", "10_31_halloween", "12_augustus",
	} {
		directory := createDataset(t, nil, name+"/a.png")
		assertScanReport(t, directory, name+"/a.png||"+filepath.Base(name)+"|1|")
		assertScanReport(t, filepath.Join(directory, name), "a.png|||1|")
	}
}

func TestKohyaDirectoriesKeepTheirRepeats(t *testing.T) {
	for _, name := range []string{
		"10_cat", "100_ohwx", "100_OHWX man", "150_cats", "10_1girl", "20_april oneil", "5_marble", "40_december",
		"10_35mm film", "100_panama hat", "8_1990s anime", "100_apple", "20_25 years old",
	} {
		repeats, class, _ := strings.Cut(name, "_")
		assertScanReport(t, createDataset(t, nil, name+"/a.png"), name+"/a.png|"+class+"|"+class+"|"+repeats+"|")
	}
}

func TestRegularizationDirectoriesAreSkippedUnlessRoot(t *testing.T) {
	for _, name := range []string{"reg", "Regularisation", "reg_images", "class_images"} {
		directory := createDataset(t, nil, "img/5_zed owl/a.png", name+"/1_owl/b.png")
		assertScanReport(t, directory, "img/5_zed owl/a.png|zed owl|zed owl|5|",
			name+": it contains regularization images…")
		assertScanReport(t, filepath.Join(directory, name), "1_owl/b.png|owl|owl|1|")
	}
	assertScanReport(t, createDataset(t, nil, "regatta/a.png"), "regatta/a.png||regatta|1|")
}

func TestDescribeRepeatsReportsEpochFraction(t *testing.T) {
	set := scanDataset(t, createDataset(t, nil, "4_owl/a.png", "4_owl/b.png", "c.png", "d.png"))
	expected := []string{"The directory prefix 4_ repeats 2 images 4 times: 80% of each epoch."}
	if actual := set.DescribeRepeats(); !slices.Equal(actual, expected) {
		t.Errorf("DescribeRepeats() = %q, expected %q", actual, expected)
	}
}

func TestAmbiguousCaptionSourceIsRejectedWithItsLine(t *testing.T) {
	const header = "file_name,text\n"
	const invalidUTF8, unclosedQuote = " is not valid UTF-8", " has an unclosed quote"
	for _, testCase := range []struct{ name, content, expected string }{
		{"metadata.csv", header + "a.png,Zoë\nb.png,na\xefve", "line 3" + invalidUTF8},
		{"metadata.csv", "\ufefffile_name,text\r\na.png,na\xefve\r\n", "line 2" + invalidUTF8},
		{"metadata.jsonl", "{\"file\":\"a.png\",\"text\":\"\x93\"}\r{\"text\":\"梟\"}", "line 1" + invalidUTF8},
		{"metadata.csv", header + "a.png,an owl\nb.png,a bat, asleep", "line 3: it has more cells"},
		{"metadata.jsonl", "{'file': 'a.png', 'text': 'an owl'}", "line 1: it is not one JSON object"},
		{"a.txt", "a\x00 \x00c\x00", "it is not plain text"},
		{"a.txt", `{\rtf1 a cat}`, "it is not plain text"},
		{"a.txt", strings.Repeat("a", maxCaptionBytes+1), "it is longer than 64 kB"},
		{"a.txt", "\xea\xee\xf8\xea\xe0", "its encoding is not known"},
		{"a.txt", "Zoë\nna\xefve", "line 2" + invalidUTF8},
		{"metadata.csv", header + "a.png,\xea\xee\xf8\xea\xe0", "its encoding is not known"},
		{"metadata.csv", header + "a.png,\"an owl\nb.png,a bat\n", "line 2" + unclosedQuote},
		{"metadata.csv", header + "a.png,an owl\nb.png,\"a bat", "line 3" + unclosedQuote},
		{"metadata.csv", header + "a.png,\"an owl\nb.png,\"a bat\"\n", "line 2" + unclosedQuote},
		{"metadata.csv", header + "a.png,\"an owl\nb.png,a bat\"\n", "line 2" + unclosedQuote},
		{"metadata.csv", "text;file\r\n\"an owl;a.png\r\na bat\";b.png\r\n", "line 2" + unclosedQuote},
	} {
		directory := createDataset(t, fileContents{testCase.name: testCase.content}, "a.png", "b.png")
		expected := testCase.name + ": " + testCase.expected
		_, err := ScanDirectory(t.Context(), directory, getCacheDirectory(), nil)
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error for %q = %v, expected %q", testCase.content, err, expected)
		}
		if _, err := ScanDirectoryLegacy(t.Context(), directory, getCacheDirectory(), nil); err != nil {
			t.Errorf("ScanDirectoryLegacy rejected %q: %v", testCase.content, err)
		}
	}
}

func TestCSVInAnotherCodePageIsRejectedWithItsLine(t *testing.T) {
	for codePage, caption := range map[*charmap.Charmap]string{
		charmap.Macintosh: "a café", charmap.CodePage850: "ein Mädchen", charmap.CodePage437: "a café",
		charmap.Windows1250: "mały kot", charmap.Windows1251: "кот и пёс",
	} {
		directory := createDataset(t, encodeMetadataCSV(t, codePage, caption), "a.png")
		_, err := ScanDirectory(t.Context(), directory, getCacheDirectory(), nil)
		if err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("error for %q in %v = %v, expected line 2", caption, codePage, err)
		}
	}
}

func TestWesternTextInWindows1252IsRead(t *testing.T) {
	for _, caption := range []string{"l’œuvre créée à Noël…", "„Größe“ 3 m³", "¿qué año? ¡Ação!", "pää – £5, 2×4"} {
		directory := createDataset(t, encodeMetadataCSV(t, charmap.Windows1252, caption), "a.png")
		assertScanReport(t, directory, "a.png|"+caption+"||1|")
	}
}

func encodeMetadataCSV(t *testing.T, codePage *charmap.Charmap, caption string) fileContents {
	encoded, err := codePage.NewEncoder().String("file_name;text\r\na.png;" + caption + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	return fileContents{"metadata.csv": encoded}
}

func TestCaptionFileWithADoubledExtensionIsRead(t *testing.T) {
	assertScanReport(t, createDataset(t, fileContents{"a.txt.txt": "an owl"}, "a.png"), "a.png|an owl||1|")
}

func TestEmptyCaptionDoesNotHideOtherSources(t *testing.T) {
	directory := createDataset(t, fileContents{
		"a.txt": "", "b.txt": "\ufeff \r\n", "c.png.txt": "", "c.caption": "a crow", "d.txt": "",
		"metadata.jsonl": `{"file_name": "b.png", "text": ""}`,
		"metadata.csv":   "file_name,text\na.png,an owl\nb.png,a bat\nd.png,\n",
	}, "a.png", "b.png", "c.png", "d.png")
	assertScanReport(t, directory, "a.png|an owl||1|", "b.png|a bat||1|", "c.png|a crow||1|", "d.png|||1|")
	for _, image := range scanDataset(t, directory).Images {
		panicOnError(image.SetCaption("edited"))
	}
	assertScanReport(t, directory, "a.png|edited||1|", "b.png|edited||1|", "c.png|edited||1|", "d.png|edited||1|")
}

func TestMasksAreSkippedAndImagesOfMasksAreNot(t *testing.T) {
	var colorImage bytes.Buffer
	panicOnError(imaging.Encode(&colorImage, imaging.New(12, 8, color.NRGBA{R: 200, A: 255}), imaging.PNG))
	directory := createDataset(t, fileContents{"b_mask.png": colorImage.String(), "b-mask.txt": "a mask"},
		"a.png", "A-MaskLabel.png", "a-condlabel.png", "a_mask.png", "masks/a.png",
		"b.png", "b-mask.png", "gas_mask.png", "masks/venetian.png")
	assertScanReport(t, directory,
		"a.png|||1|", "b-mask.png|a mask||1|", "b.png|||1|", "b_mask.png|||1|", "gas_mask.png|||1|",
		"masks/venetian.png||masks|1|", "A-MaskLabel.png: it is a mask…", "a-condlabel.png: it is a mask…",
		"a_mask.png: it is a mask…", "masks/a.png: it is a mask…")
}
