//go:build nogui

package ui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"eddy/engine/device/ortlibrary"
	"eddy/engine/modelcache"
	"eddy/engine/request"
	"eddy/ui/logging"
)

// windowProgram is the name of the GUI executable that a package installs beside this one. The linker sets it.
var windowProgram string

// Run runs windowProgram with the same arguments, or fails if there is none.
func (w Window) Run(ctx context.Context, _ string, _ modelcache.ModelLoader) error {
	if windowProgram == "" {
		return request.NewValidationError(errors.New("this build has no window; `eddy --help` lists its commands"))
	}
	programPath := filepath.Join(ortlibrary.FindExecutableDirectory(), windowProgram)
	command := exec.CommandContext(ctx, programPath, os.Args[1:]...)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	if err := command.Start(); err != nil {
		return fmt.Errorf("the window did not start (%w); install Eddy again", err)
	}
	err := command.Wait()
	const missingLibraryExitCode = 127 // from Linux's dynamic loader
	switch command.ProcessState.ExitCode() {
	case 0:
		return nil
	case missingLibraryExitCode:
		return errors.New("the window needs OpenGL and X11. " +
			"On Debian and Ubuntu, `sudo apt install libgl1 libx11-6`; " +
			"on Fedora, `sudo dnf install libglvnd-glx libX11`. The commands of `eddy --help` work without them")
	}
	return fmt.Errorf("the window ended with %w; its log is %s", err, logging.FilePath(w.ModelLoader.Config.Get()))
}
