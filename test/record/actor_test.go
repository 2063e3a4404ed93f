//go:build kernel || full

package record

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"tattle/internal/run/launcher"
	"tattle/internal/sys/reexec"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	os.Exit(m.Run())
}

// The agent helper acts on each line from its terminal, and exits with the number of
// interrupts that it got.
var agent = reexec.Register("agent", func([]string) error {
	var interrupts atomic.Int32
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGINT, unix.SIGWINCH)
	go func() {
		for sig := range signals {
			if sig == unix.SIGINT {
				fmt.Println("interrupt", interrupts.Add(1))
			} else if cols, rows, err := term.GetSize(0); err == nil {
				fmt.Println("size", rows, cols)
			}
		}
	}()
	fmt.Println("ready", os.Getpid())
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadString('\n')
		switch line {
		case "stop\n":
			err = unix.Kill(os.Getpid(), unix.SIGSTOP)
		case "suspend\n": // as a full-screen program does at Ctrl-Z
			err = unix.Kill(0, unix.SIGTSTP)
		case "raw\n":
			err = readRaw(in)
		case "quit\n":
			os.Exit(int(interrupts.Load()))
		}
		if err != nil {
			return err
		}
		fmt.Print("did ", line)
	}
})

func readRaw(in *bufio.Reader) error {
	modes, err := term.MakeRaw(0)
	if err != nil {
		return err
	}
	fmt.Println("now raw")
	keys, _ := in.ReadBytes('.')
	fmt.Printf("% x\n", keys)
	return term.Restore(0, modes)
}

// The caller helper sends the daemon one line, and prints the answer.
var caller = reexec.Register("caller", func(args []string) error {
	conn, err := net.Dial("unix", launcher.Socket())
	if err != nil {
		return err
	}
	fmt.Fprintln(conn, args[0])
	answer, err := bufio.NewReader(conn).ReadString('\n')
	fmt.Print(answer)
	return err
})

// The opener helper opens the files DIR/0 to DIR/N-1, and any further argument halfway.
var opener = reexec.Register("opener", func(args []string) error {
	open := func(path string) error {
		fd, err := unix.Open(path, unix.O_RDONLY, 0)
		if err != nil {
			return err
		}
		return unix.Close(fd)
	}
	n, err := strconv.Atoi(args[1])
	for i := 0; i < n && err == nil; i++ {
		if err = open(args[0] + "/" + strconv.Itoa(i)); err == nil && i == n/2 && len(args) > 2 {
			err = open(args[2])
		}
	}
	return err
})
