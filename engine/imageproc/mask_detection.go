package imageproc

func rejectAmbiguousMask(cause string, candidates ...MaskMode) (MaskMode, error) {
	return "", &AmbiguousMaskError{Cause: cause, Candidates: candidates}
}

// detectMode implements MaskAuto. The table in docs/img2img.md lists its rules.
func (f *maskFile) detectMode() (MaskMode, error) {
	switch {
	case f.opaqueCount == f.pixelCount:
		return f.detectColorMode()
	case f.isErasedInitImage():
		return MaskTransparent, nil
	case f.hasStrayTransparency():
		return f.detectColorMode()
	}
	return f.detectAlphaMode()
}

// isErasedInitImage reports whether the opaque pixels are those of the init image.
// Strokes of one color can match it by chance, so they count only where they enclose the transparent pixels.
func (f *maskFile) isErasedInitImage() bool {
	return f.matchesInitImage() && (f.countSecondaryPixels() > 0 || f.classifyLayout() == enclosedTransparency)
}

// matchesInitImage reports whether nearly all opaque pixels have the color of the init image.
func (f *maskFile) matchesInitImage() bool {
	matchCount, _ := f.countMatches(colorTolerance)
	mismatchCount := f.opaqueCount - matchCount
	return mismatchCount <= min(f.opaqueCount/10, f.pixelCount-f.opaqueCount)
}

// hasStrayTransparency reports whether the transparent area is negligible beside the painted one.
func (f *maskFile) hasStrayTransparency() bool {
	transparentCount := f.pixelCount - f.opaqueCount
	if isAtLeast(transparentCount, 0.05, f.pixelCount) || isAtLeast(transparentCount, 0.25, f.countSecondaryPixels()) {
		return false
	}
	return f.hasFlatColors() || f.hasBlackAndWhite() || f.isPaintedInitImage()
}

// hasBlackAndWhite reports whether the opaque pixels resemble a conventional mask, with hard or soft edges.
func (f *maskFile) hasBlackAndWhite() bool {
	hasBoth := f.blackCount > 0 && f.whiteCount > 0
	return hasBoth && f.isGrayscale() && isAtLeast(f.blackCount+f.whiteCount, 0.5, f.opaqueCount)
}

// isPaintedInitImage reports whether the file shows the init image beside what is painted.
// The gray edge of a soft mask can resemble the init image, so a grayscale file must match more closely.
func (f *maskFile) isPaintedInitImage() bool {
	midtoneTotal := f.opaqueCount - f.blackCount - f.whiteCount
	if _, midtoneCount := f.countMatches(roundingTolerance); isAtLeast(midtoneCount, 0.05, f.pixelCount) {
		if !f.isGrayscale() || isAtLeast(midtoneCount, 0.25, midtoneTotal) {
			return true
		}
	}
	matchCount, midtoneCount := f.countMatches(colorTolerance / 2)
	if isAtLeast(midtoneCount, 0.01, f.pixelCount) && isAtLeast(midtoneCount, 0.6, midtoneTotal) {
		return true // the rest is black or white: strokes, or the background of a small subject
	}
	return isAtLeast(matchCount, 0.5, f.pixelCount) && isAtLeast(midtoneCount, 0.2, f.pixelCount)
}

func (f *maskFile) detectColorMode() (MaskMode, error) {
	if f.isPaintedInitImage() {
		return f.detectDifferenceMode()
	}
	background, isDominant := f.findBackground()
	hasWhiteBackground := isDominant && isNearColor(background, white)
	hasBlack := isAtLeast(f.blackCount, 0.01, f.pixelCount)
	isAllDark := f.darkCount == f.opaqueCount
	hasBlackBackground := isDominant && isNearColor(background, black)
	switch {
	case isAllDark && hasBlackBackground && f.hasFlatColors() && f.countSecondaryPixels() > 0:
		return MaskForeground, nil
	case f.isGrayscale() && f.darkCount > 0, f.countSecondaryPixels() == 0:
		return MaskWhite, nil
	case hasWhiteBackground && !hasBlack && (f.hasFlatColors() || isAtLeast(f.whiteCount, 0.5, f.pixelCount)):
		return MaskForeground, nil
	case !f.isGrayscale() && !f.hasFlatColors() && !isAtLeast(f.blackCount, 0.25, f.pixelCount):
		const cause = "it looks like a photograph, but not like the init image"
		return rejectAmbiguousMask(cause, MaskDifference, MaskWhite)
	case !hasWhiteBackground && (hasBlack || isDominant && !isBright(background)):
		return MaskWhite, nil
	}
	const cause = "its colors do not show which region is painted"
	return rejectAmbiguousMask(cause, MaskForeground, MaskWhite, MaskBlack)
}

func (f *maskFile) detectDifferenceMode() (MaskMode, error) {
	if exactCount, _ := f.countMatches(roundingTolerance); exactCount == f.opaqueCount {
		return rejectAmbiguousMask("it is the init image, with nothing painted on it", MaskWhite, MaskBlack)
	}
	if !f.isLosslessCopy() {
		const cause = "it is painted on the init image, but compression or a similar color blurs the strokes"
		return rejectAmbiguousMask(cause, MaskDifference, MaskWhite)
	}
	return MaskDifference, nil
}

func (f *maskFile) detectAlphaMode() (MaskMode, error) {
	layout := f.classifyLayout()
	isSingleColor := f.countSecondaryPixels() == 0
	isDark := f.darkCount == f.opaqueCount
	isMostlyOpaque := isAtLeast(f.opaqueCount, 0.5, f.pixelCount)
	switch {
	case f.hasBlackAndWhite() && (isMostlyOpaque || layout != openBorder):
		const cause = "it has white, black and transparent regions"
		return rejectAmbiguousMask(cause, MaskWhite, MaskTransparent, MaskOpaque)
	case layout == enclosedTransparency && (isDark || !f.hasFlatColors()):
		return MaskTransparent, nil
	case layout == openBorder && f.hasFlatColors():
		return MaskOpaque, nil
	case layout == mixedBorder && isSingleColor && !isDark && !f.matchesInitImage():
		return MaskOpaque, nil
	}
	const cause = "it can be read as strokes on a transparent layer or as an erased region"
	return rejectAmbiguousMask(cause, MaskOpaque, MaskTransparent)
}

// An alphaLayout describes where the transparent pixels meet the border.
type alphaLayout int

const (
	enclosedTransparency alphaLayout = iota // all corners are opaque, and the border has at most one short gap
	openBorder                              // at least two corners and a quarter of the border are transparent
	mixedBorder
)

func (f *maskFile) classifyLayout() alphaLayout {
	var opaqueCornerCount, opaqueCount, gapCount int
	for _, corner := range f.listCorners() {
		if f.isOpaque(f.pixels.NRGBAAt(corner.X, corner.Y)) {
			opaqueCornerCount++
		}
	}
	border := f.listBorderPixels()
	for index, c := range border {
		if f.isOpaque(c) {
			opaqueCount++
		} else if f.isOpaque(border[(index+1)%len(border)]) {
			gapCount++
		}
	}
	isMostlyOpaque := isAtLeast(opaqueCount, 0.75, len(border))
	switch {
	case isMostlyOpaque && opaqueCornerCount == 4 && gapCount <= 1:
		return enclosedTransparency
	case !isMostlyOpaque && opaqueCornerCount <= 2:
		return openBorder
	}
	return mixedBorder
}
