package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"eddy/engine/device/devicetest"
)

func TestEachCellMatchesASeparateGeneration(t *testing.T) {
	isolateTest(t)
	modelPath := devicetest.ResolveRepoPath("assets/starter/model")
	commonArgs := []string{"a fox", "--model", modelPath, "--steps", "4", "--seed", "5"}
	report := mustRunCompare(t, append(commonArgs,
		"-w", "0, 1, 4, 15, 32", "--rows", "sampler=heun,euler-a,unipc", "--cells", "cells", "-o", "grid.png")...)
	distinctImages := map[string]bool{}
	for _, cell := range report.Cells {
		cellArgs := []string{"-w", fmt.Sprint(cell.Request.GuidanceScale), "--sampler", cell.Request.Sampler}
		mustRun(t, slices.Concat([]string{"generate", "-o", "separate.png"}, commonArgs, cellArgs)...)
		if psnr := computeFilePSNR(cell.Path, "separate.png"); psnr < 50 {
			t.Errorf("%s: PSNR = %.1f dB against a separate generation, expected at least 50", cell.Path, psnr)
		}
		distinctImages[string(readPixels(cell.Path))] = true
	}
	gridSize := readImage("grid.png").Bounds().Size()
	if len(distinctImages) != 15 || gridSize.X < 5*128 || gridSize.Y < 3*128 {
		t.Errorf("%d distinct images in a grid of %v, expected 5×3 images of 128x128", len(distinctImages), gridSize)
	}
}

func TestShardsPartitionASweepAndARerunSkipsFinishedCells(t *testing.T) {
	isolateTest(t)
	writeFile("prompts.txt", "\ufeffa fox\r\n\r\n  an owl, flat \r\n")
	args := []string{"--prompts", "prompts.txt", "--seeds", "0-2", "-w", "1,2", "--cells", "out"}
	var generatedCounts []int
	for _, shardFlag := range []string{"0/4", "1/4", "2/4", "3/4"} {
		report := mustRunCompare(t, append(args, "--shard", shardFlag)...)
		generatedCounts = append(generatedCounts, report.GeneratedCount)
		rowCount := len(readTableRows(report.TablePath))
		if report.SkippedCount > 0 || rowCount != report.GeneratedCount || report.GridPath != "" {
			t.Errorf("shard %s: %d table rows, report = %+v", shardFlag, rowCount, report)
		}
	}
	cellPaths := devicetest.Must(filepath.Glob("out/*.png"))
	if !slices.Equal(generatedCounts, []int{2, 4, 4, 2}) || len(cellPaths) != 12 {
		t.Fatalf("the shards generated %v cells in %d files, expected [2 4 4 2] in 12", generatedCounts, len(cellPaths))
	}

	devicetest.Must(0, os.Remove(cellPaths[0]))
	devicetest.Must(0, os.Truncate(cellPaths[1], 100))
	report := mustRunCompare(t, append(args, "-o", "grid.png")...)
	if report.GeneratedCount != 2 || report.SkippedCount != 10 || report.GridPath != "grid.png" {
		t.Errorf("the rerun generated %d cells, skipped %d and saved %q; expected 2, 10 and grid.png",
			report.GeneratedCount, report.SkippedCount, report.GridPath)
	}
	rows := readTableRows("out/cells.csv")
	lastRequest := readParameters("out/" + rows[11][0]).Request
	if len(rows) != 12 || rows[11][2] != "an owl, flat" || lastRequest.Prompt != "an owl, flat" ||
		lastRequest.Seed != 2 {
		t.Errorf("row 12 of %d is %q, for the request %v", len(rows), rows[11], lastRequest)
	}
	report = mustRunCompare(t, append(args, "--steps", "2")...)
	if rowCount := len(readTableRows("out/cells.csv")); report.SkippedCount > 0 || rowCount != 24 {
		t.Errorf("other settings: %d skipped cells and %d table rows, expected 0 and 24", report.SkippedCount, rowCount)
	}
}

func TestCellsAreIdentifiedByModelContentNotName(t *testing.T) {
	isolateTest(t)
	modelFiles := devicetest.LoadMapFS(devicetest.ResolveRepoPath("models/unet/testdata/tiny-ddpm"))
	devicetest.Must(0, os.CopyFS("latest", modelFiles))
	devicetest.Must(0, os.CopyFS("copy", modelFiles))
	countGeneratedCells := func(model, shardFlag string) int {
		args := []string{"--model", model, "--steps", "2", "--seeds", "0-3", "--cells", "out", "--shard", shardFlag}
		return mustRunCompare(t, args...).GeneratedCount
	}
	shardCellCount := countGeneratedCells("latest", "2/2")
	copyCellCount := countGeneratedCells("copy", "1/1")
	devicetest.Must(0, os.RemoveAll("latest"))
	devicetest.Must(0, os.CopyFS("latest", devicetest.ZeroQueryWeights(modelFiles)))
	retrainedCellCount := countGeneratedCells("latest", "1/1")
	if shardCellCount != 2 || copyCellCount != 2 || retrainedCellCount != 4 {
		t.Errorf("one of two shards generated %d cells, a copy of the model %d and new weights %d; expected 2, 2 and 4",
			shardCellCount, copyCellCount, retrainedCellCount)
	}
}

func TestUnconditionalModelRejectsPromptAndGuidance(t *testing.T) {
	isolateTest(t)
	modelFlag := "--model=" + devicetest.ResolveRepoPath("models/unet/testdata/tiny-ddpm")
	for _, args := range [][]string{{"generate", "a fox"}, {"generate", "-w", "3"}, {"compare", "-w", "1,2"}} {
		status, _, stderr := runCommand(t, append(args, modelFlag)...)
		if status != exitUsageError || !strings.Contains(stderr, "takes no text") {
			t.Errorf("%q: status %d, %s", args, status, stderr)
		}
	}
	report := mustRunCompare(t, modelFlag, "--rows", "sampler=all", "--steps", "2")
	if report.GeneratedCount != 10 {
		t.Errorf("generated %d cells, expected 10", report.GeneratedCount)
	}
}

func TestCompareReportsEquivalentCells(t *testing.T) {
	isolateTest(t)
	commonArgs := []string{"a fox", "--model", resolveTestdata("tiny-sdxl"), "--steps", "4", "--size", "32"}
	for expected, args := range map[string][]string{
		`"clip skip 1" and "clip skip 2" give the same image`: {"--columns", "clip-skip=1,2,3"},
		`"strength 0.3" and "strength 0.4" give the same image`: {
			"--columns", "strength=0.3,0.4,0.6", "--image", resolveTestdata("cat.png"),
		},
		`"no LoRAs" and "LoRA kohya:0" give the same image`: {
			"--columns", "lora=|" + resolveTestdata("tiny-sdxl-overrides/kohya.safetensors") + ":0",
		},
	} {
		report := mustRunCompare(t, slices.Concat(args, commonArgs)...)
		warnings := strings.Join(report.Warnings, "\n")
		if !strings.Contains(warnings, expected) || strings.Contains(warnings, "identical images") {
			t.Errorf("warnings = %s\nexpected %s", warnings, expected)
		}
	}
}
