//go:build linux && !nogui

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/gallery"
	"eddy/engine/request"
	"eddy/engine/timetest"
	"eddy/ui/logging"
	"eddy/ui/prefs"
)

// A windowDriver runs the real window on its own X display, and sends it keyboard and mouse input.
type windowDriver struct {
	t           *testing.T
	display     string
	connection  *xgb.Conn
	window      xproto.Window
	process     *exec.Cmd
	stderr      bytes.Buffer
	selectForms func(*prefs.Store) map[string]prefs.FormState // of the tab in view

	lastClick time.Time // when the program had handled it
}

// Positions in the 900×600 pixels under the menu bar.
const (
	menuBarHeight    = 27
	buttonX, buttonY = 40, 547
	promptPosition   = "200 140"
	stepsPosition    = "300 304"
)

func startIsolatedWindow(t *testing.T) *windowDriver {
	devicetest.IsolateEnvironment(t)
	return startWindow(t)
}

func startDisplay(t *testing.T, options ...string) string {
	if _, err := exec.LookPath("Xvfb"); err != nil {
		t.Fatal("Xvfb is missing; `make test-dependencies` installs it")
	}
	server := exec.CommandContext(t.Context(), "Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset")
	server.Args = append(server.Args, "-screen", "0", fmt.Sprintf("900x%dx24", 600+menuBarHeight))
	server.Args = append(server.Args, "-r") // no auto-repeat, which a delayed key release would trigger
	server.Args = append(server.Args, options...)
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	number := bufio.NewScanner(must(server.StdoutPipe()))
	must(0, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	number.Scan()
	return ":" + number.Text()
}

// startWindow uses the current EDDY_HOME.
func startWindow(t *testing.T, environment ...string) *windowDriver {
	store := prefs.Open(appconfig.LoadConfig().ConfigDirectory)
	store.Theme = "light"
	store.WindowWidth = 900
	store.WindowHeight = 600 + menuBarHeight
	store.ScheduleSave()
	must(0, store.Flush())

	d := &windowDriver{t: t, display: startDisplay(t), process: newProgramCommand(t, "--device=cpu")}
	d.selectForms = func(s *prefs.Store) map[string]prefs.FormState { return s.GenerateForms }
	d.connection = must(xgb.NewConnDisplay(d.display))
	d.process.Env = append(d.process.Env, "DISPLAY="+d.display, "FYNE_SCALE=1", "FYNE_DISABLE_DPI_DETECTION=1")
	d.process.Env = append(d.process.Env, environment...)
	d.process.Stderr = &d.stderr
	must(0, d.process.Start())
	d.waitUntil("the window", func() bool {
		id, err := d.newXdotoolCommand("search", "--onlyvisible", "--name", "^Eddy$").Output()
		n, _ := strconv.Atoi(strings.TrimSpace(string(id)))
		d.window = xproto.Window(n)
		return err == nil
	})
	d.sendInputAndWait("windowmove " + strconv.Itoa(int(d.window)) + " 0 0 windowfocus " + strconv.Itoa(int(d.window)))
	d.waitUntil("the model", func() bool {
		return prefs.Open(appconfig.LoadConfig().ConfigDirectory).GenerateForms["starter"].Values["steps"] != ""
	})
	return d
}

func (d *windowDriver) waitUntil(description string, condition func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(timetest.Timeout); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			_ = d.process.Process.Kill()
			_ = d.process.Wait()
			d.t.Fatalf("timed out waiting for %s\n%s", description, &d.stderr)
		}
	}
}

// fillField replaces the text of a field, and waits until the window has saved it to the preferences.
func (d *windowDriver) fillField(name, position, text string) {
	d.t.Helper()
	d.click(position)
	d.sendInputAndWait("key ctrl+a")
	must(0, d.newXdotoolCommand("type", text).Run())
	d.waitForRepaint()
	d.waitUntil(text+" in the "+name, func() bool {
		return d.selectForms(prefs.Open(appconfig.LoadConfig().ConfigDirectory))["starter"].Values[name] == text
	})
}

// captureSquare returns a square of the screen in BGRX format.
func (d *windowDriver) captureSquare(x, y int16, side uint16) []byte {
	root := xproto.Drawable(d.getRootWindow())
	const allPlanes = ^uint32(0)
	cookie := xproto.GetImage(d.connection, xproto.ImageFormatZPixmap, root, x, y+menuBarHeight, side, side, allPlanes)
	return must(cookie.Reply()).Data
}

// hasTeal reports whether a square of the screen holds a pixel of the theme's primary color.
func (d *windowDriver) hasTeal(x, y int16, side uint16) bool {
	for bgr := range slices.Chunk(d.captureSquare(x, y, side), 4) {
		if int(bgr[1]) > int(bgr[2])+60 {
			return true
		}
	}
	return false
}

// waitForBanner waits until the banner, which moves the tab's controls down, is visible or hidden.
func (d *windowDriver) waitForBanner(visible bool) {
	d.t.Helper()
	d.waitUntil(fmt.Sprint("banner visible = ", visible), func() bool {
		bgr := d.captureSquare(4, 52, 1)
		isWhite := bgr[2] == bgr[0]
		return isWhite != visible
	})
}

// isButtonShown reports whether the button is Generate, which is teal, or else Stop, which is gray.
func (d *windowDriver) isButtonShown(button string) func() bool {
	return func() bool {
		bgr := d.captureSquare(buttonX, buttonY, 1)
		red := int(bgr[2])
		green := int(bgr[1])
		return map[string]bool{"Generate": green > red+60, "Stop": red > 180 && red < 230}[button]
	}
}

// close sends the message of the close button, and waits for the program to exit.
func (d *windowDriver) close() {
	d.sendProtocolMessage("WM_DELETE_WINDOW")
	// SIGQUIT makes a program that hangs print its goroutines and fail.
	watchdog := time.AfterFunc(timetest.Timeout, func() { _ = d.process.Process.Signal(syscall.SIGQUIT) })
	defer watchdog.Stop()
	if err := d.process.Wait(); err != nil {
		d.t.Errorf("%v\n%s", err, &d.stderr)
	}
	d.connection.Close()
}

func readLog() string {
	text, _ := os.ReadFile(logging.FilePath(appconfig.LoadConfig()))
	return string(text)
}

func countImages() int {
	return len(must(filepath.Glob(filepath.Join(appconfig.LoadConfig().OutputDirectory, "*.png"))))
}

func readNewestRequest() request.Request {
	path := gallery.ListRecentImages(appconfig.LoadConfig().OutputDirectory, 1)[0]
	return must(gallery.LoadGeneratedImage(path)).Request
}

func (d *windowDriver) readProcessStatus() string {
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", d.process.Process.Pid))))
}
