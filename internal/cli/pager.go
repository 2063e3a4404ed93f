package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"tattle/internal/output/terminal"
)

// withPager is withOutput through the user's pager, if standard output is a terminal.
func withPager(write func(output) error) error {
	pager := pagerCommand()
	if pager == nil {
		return withOutput(write)
	}
	pipe, err := pager.StdinPipe()
	if err != nil {
		return err
	}
	// Ctrl-C is for the pager. If it ended tattle, the shell and the pager would share the terminal.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(interrupts)
	if err := pager.Start(); err != nil {
		return fmt.Errorf("start the pager: %w", err)
	}
	if err = writeOutput(pipe, write); errors.Is(err, syscall.EPIPE) {
		err = nil // the user has quit the pager
	}
	pipe.Close()
	if failed := pager.Wait(); failed != nil && len(interrupts) == 0 {
		return cmp.Or(err, fmt.Errorf("the pager failed: %w; PAGER= turns it off", failed))
	}
	return err
}

// pagerCommand returns $PAGER, or less if that is not set. It returns nil if there is to be no pager.
func pagerCommand() *exec.Cmd {
	command, isSet := os.LookupEnv("PAGER")
	if _, err := exec.LookPath("less"); !isSet && err == nil {
		command = "exec less"
	}
	if strings.TrimSpace(command) == "" || !terminal.NewPrinter(os.Stdout).Screen || os.Getenv("TERM") == "dumb" {
		return nil
	}
	pager := exec.Command("/bin/sh", "-c", command)
	pager.Stdout, pager.Stderr = os.Stdout, os.Stderr
	// less shows colours (R). By default it also leaves a short text on the screen and exits (FX).
	pager.Env = append(os.Environ(), "LESS=-R "+cmp.Or(os.Getenv("LESS"), "-FX"))
	return pager
}
