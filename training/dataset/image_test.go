package dataset

import (
	"image"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"eddy/engine/tensor"
)

func TestPrependTriggerAddsOnlyMissingTrigger(t *testing.T) {
	for _, testCase := range []struct{ caption, trigger, expected string }{
		{"a fox", "sks", "sks, a fox"}, {"", " sks, ", "sks"},
		{"a fox", "", "a fox"}, {"a SKS fox", "sks", "a SKS fox"},
		{"masks", "sks", "sks, masks"}, {"masks, sks", "sks", "masks, sks"}, {"skssks", "sks", "sks, skssks"},
		{"in <ink> style", "<ink> style", "in <ink> style"}, {"黒い猫です", "猫", "黒い猫です"},
	} {
		actual := Image{Caption: testCase.caption}.PrependTrigger(testCase.trigger)
		if actual != testCase.expected {
			t.Errorf("%+v: actual %q", testCase, actual)
		}
	}
}

func TestLoadTensorReadsOnlyTheScannedContent(t *testing.T) {
	scanned := scanDataset(t, createDataset(t, fileContents{"a.png": encodeSolidImage(204, imaging.PNG)})).Images[0]
	for _, channels := range []int{1, 3} {
		actual := must(scanned.LoadTensor(image.Pt(6, 16), channels))
		expected := tensor.Full(0.6, 1, 16, 6, channels)
		if relativeError := tensor.ComputeRelativeError(actual, expected); relativeError > 1e-6 {
			t.Errorf("relative error with %d channels = %g", channels, relativeError)
		}
	}
	if _, err := scanned.LoadTensor(image.Pt(4, 4), 4); err == nil {
		t.Error("LoadTensor with 4 channels returned no error")
	}
	for _, replacement := range []string{encodeSolidImage(0, imaging.PNG), "invalid"} {
		panicOnError(os.WriteFile(scanned.Path, []byte(replacement), 0o666))
		_, err := scanned.LoadTensor(image.Pt(4, 4), 3)
		if err == nil || !strings.Contains(err.Error(), "has changed") {
			t.Errorf("error = %v, expected a changed file", err)
		}
	}
}

func TestThumbnailsAreCachedByContent(t *testing.T) {
	content := encodeSolidImage(200, imaging.PNG)
	images := scanDataset(t, createDataset(t, fileContents{"a.png": content, "copy.png": content}, "other.png")).Images
	if size := must(images[0].LoadThumbnail(getCacheDirectory(), 100)).Bounds().Size(); size != image.Pt(12, 8) {
		t.Errorf("a small image was resized to %v", size)
	}
	must(images[0].LoadThumbnail(getCacheDirectory(), 6))
	panicOnError(os.Remove(images[1].Path))
	for i, grayLevel := range []uint8{200, 200, 0} {
		actual := imaging.Clone(must(images[i].LoadThumbnail(getCacheDirectory(), 6)))
		if actual.Rect.Size() != image.Pt(6, 4) || actual.Pix[0] != grayLevel {
			t.Errorf("%s is %v with gray level %d", images[i].Path, actual.Rect, actual.Pix[0])
		}
	}
}

func TestSelectAspectBucketForCommonSizes(t *testing.T) {
	for size, expected := range map[image.Point]image.Point{
		{900, 900}: {512, 512}, {4032, 3024}: {576, 448}, {3024, 4032}: {448, 576},
		{1920, 1080}: {704, 384}, {9000, 10}: {704, 384},
	} {
		if actual := SelectAspectBucket(size.X, size.Y, 512, 64); actual != expected {
			t.Errorf("bucket of %v = %v, expected %v", size, actual, expected)
		}
	}
}

func TestBucketCountAndAreaAreBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, testCase := range []struct{ resolution, multiple int }{
		{28, 4}, {32, 16}, {64, 64}, {128, 16}, {512, 8}, {512, 64}, {1024, 32},
	} {
		side := testCase.resolution
		multiple := testCase.multiple
		buckets := map[image.Point]bool{}
		for range 1000 {
			width := 1 + random.IntN(5000)
			height := 1 + random.IntN(5000)
			bucket := SelectAspectBucket(width, height, side, multiple)
			buckets[bucket] = true
			area := float64(bucket.X*bucket.Y) / float64(side*side)
			isMisaligned := bucket.X%multiple != 0 || bucket.Y%multiple != 0
			isElongated := max(bucket.X, bucket.Y) > 2*min(bucket.X, bucket.Y)
			isTransposed := (bucket.X-bucket.Y)*(width-height) < 0
			if isMisaligned || area < 0.8 || area > 1.2 || isElongated || isTransposed {
				t.Fatalf("bucket of %d×%d = %v for %+v", width, height, bucket, testCase)
			}
		}
		square := SelectAspectBucket(77, 77, side, multiple)
		if len(buckets) > 9 || square != image.Pt(side, side) {
			t.Errorf("%v has %d buckets, and %v for a square", testCase, len(buckets), square)
		}
	}
}
