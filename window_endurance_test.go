//go:build linux && !nogui

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/request"
	"eddy/ui/prefs"
)

// resumeQueue resumes a paused queue with the keyboard.
func (d *windowDriver) resumeQueue() {
	d.t.Helper()
	d.waitUntil("the link that counts the paused jobs", func() bool { return d.hasTeal(290, 485, 20) })
	d.sendInputAndWait("key ctrl+j")
	d.sendInputAndWait("key space")
}

// limitFileSize simulates a full disk: no file of the program can grow past maxBytes.
func (d *windowDriver) limitFileSize(maxBytes uint64) {
	limit := unix.Rlimit{Cur: maxBytes, Max: unix.RLIM_INFINITY}
	must(0, unix.Prlimit(d.process.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
}

func TestWindowRecoversFromFullDiskAndCrash(t *testing.T) {
	d := startIsolatedWindow(t)
	d.fillField("prompt", promptPosition, "a fox")
	d.fillField("steps", stepsPosition, "2")
	d.sendInputAndWait("key ctrl+Return")
	d.waitUntil("the first image", func() bool { return countImages() == 1 })
	d.limitFileSize(2000)
	d.sendInputAndWait("key ctrl+Return")
	d.waitUntil("the failure", func() bool { return strings.Contains(readLog(), "problem: cannot write") })
	d.waitForBanner(true)
	d.sendInputAndWait("key ctrl+q")
	d.sendInputAndWait("key Escape") // dismisses the confirmation dialog
	d.limitFileSize(unix.RLIM_INFINITY)
	d.click("700 478") // Save
	d.waitUntil("the second image", func() bool { return countImages() == 2 })
	d.waitForBanner(false)

	d.fillField("steps", stepsPosition, "10000")
	d.sendInputAndWait("key ctrl+Return")
	d.fillField("steps", stepsPosition, "3")
	d.sendInputAndWait("key ctrl+Return")
	d.waitUntil("both jobs in the journal", func() bool {
		journals := must(filepath.Glob(filepath.Join(appconfig.LoadConfig().ConfigDirectory, "queues", "*.json")))
		return len(journals) == 1 && strings.Count(string(must(os.ReadFile(journals[0]))), "a fox") == 2
	})
	must(0, d.process.Process.Kill())
	_ = d.process.Wait()

	d = startWindow(t)
	d.waitUntil("the model", func() bool { return strings.Count(readLog(), "opened starter") == 2 })
	d.fillField("prompt", promptPosition, "an owl")
	if strings.Count(readLog(), "10000 steps") != 1 {
		t.Fatal("the job that was running at the crash ran again:", readLog())
	}
	d.resumeQueue()
	d.waitUntil("the job to be resumed", func() bool { return strings.Count(readLog(), "10000 steps") == 2 })
	d.sendInputAndWait("key Escape")
	d.waitUntil("it to stop", d.isButtonShown("Generate"))
	d.resumeQueue()
	d.waitUntil("the job behind it", func() bool { return countImages() == 3 })
	d.close()
}

var (
	resourceReportPattern = regexp.MustCompile(`resources (\d+) (\d+)`)
	anonymousRSSPattern   = regexp.MustCompile(`RssAnon:\s+(\d+)`)
)

// measureResources returns the goroutine count, and the heap size and anonymous RSS in megabytes.
func (d *windowDriver) measureResources() (goroutines, heap, rss float64) {
	before := strings.Count(readLog(), "resources")
	must(0, d.process.Process.Signal(syscall.SIGUSR1))
	d.waitUntil("the values", func() bool { return strings.Count(readLog(), "resources") > before })
	values := resourceReportPattern.FindAllStringSubmatch(readLog(), -1)[before]
	status := anonymousRSSPattern.FindStringSubmatch(d.readProcessStatus())
	parseFloat := func(text string) float64 { return must(strconv.ParseFloat(text, 64)) }
	return parseFloat(values[1]), parseFloat(values[2]) / 1e6, parseFloat(status[1]) / 1e3
}

func TestWindowLeaksNoMemoryOrGoroutinesAtFullSize(t *testing.T) {
	if os.Getenv("EDDY_TEST_LONG") == "" {
		t.Skip("it takes minutes; set EDDY_TEST_LONG=1")
	}
	devicetest.IsolateEnvironment(t)
	modelReferences := []string{
		"starter",
		devicetest.ResolveRepoPath("models/testdata/tiny-sd1"),
		devicetest.ResolveRepoPath("models/testdata/tiny-flux"),
	}
	var jobs []prefs.QueuedJob
	for i := range 400 {
		req := request.DefaultRequest
		req.Prompt = fmt.Sprint("a fox ", i)
		req.Steps = 2
		req.Seed = uint64(i)
		req.Size = request.Size{Width: 64 + 16*(i%5), Height: 64 + 32*(i%3)}
		jobs = append(jobs, prefs.QueuedJob{ModelReference: modelReferences[i/8%3], Request: req, ImageCount: 2})
	}
	jobStore := prefs.JobStore{ConfigDirectory: appconfig.LoadConfig().ConfigDirectory}
	must(0, jobStore.WriteJobs(jobs))
	jobStore.Close()
	store := prefs.Open(appconfig.LoadConfig().ConfigDirectory)
	store.RecentModels = modelReferences
	store.ScheduleSave()
	must(0, store.Flush())

	const cacheLifetime = 2 * time.Second
	d := startWindow(t, "FYNE_CACHE="+cacheLifetime.String()) // by default Fyne caches widgets for a minute
	var goroutines, heaps, totals []float64
	for round := 1; round <= 10; round++ {
		d.resumeQueue()
		d.waitUntil("50 more images", func() bool { return countImages() >= 50*round })
		d.sendInputAndWait("key Escape")
		d.waitUntil("the stop", d.isButtonShown("Generate"))
		opened := strings.Count(readLog(), "opened")
		d.click("810 24")
		d.sendInputAndWait("key " + strings.Repeat("Down ", 1+round%3) + "Return")
		d.waitUntil("another model", func() bool { return strings.Count(readLog(), "opened") > opened })
		time.Sleep(cacheLifetime)
		goroutineCount, heap, rss := d.measureResources()
		goroutines = append(goroutines, goroutineCount)
		heaps = append(heaps, heap)
		totals = append(totals, rss)
		t.Logf("%d images: %.0f goroutines, %.0f MB of heap, %.0f MB of RSS", countImages(), goroutineCount, heap, rss)
	}
	// Three rounds cover every model. The first fills the thumbnail bar and the caches.
	for name, values := range map[string][]float64{"goroutines": goroutines, "heap": heaps, "memory": totals} {
		early := slices.Max(values[1:4])
		late := slices.Max(values[7:])
		if late > 1.15*early+2 {
			t.Errorf("%s grew from %.0f to %.0f", name, early, late)
		}
	}
	d.close()
}
