//go:build linux

package guest

import (
	"bytes"
	"os/exec"
	"testing"
)

func TestInitramfsIsACpioArchive(t *testing.T) {
	var files Initramfs
	files.Add("/bin/a", []byte("odd"))
	files.Add("/bin/deep/b", []byte("length"))
	for _, c := range []struct {
		name string
		args []string
		want string
	}{
		{"names", []string{"-t"}, "bin\nbin/a\nbin/deep\nbin/deep/b\n"},
		{"contents", []string{"-i", "--to-stdout"}, "oddlength"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cpio := exec.Command("cpio", c.args...)
			cpio.Stdin = bytes.NewReader(files.Bytes())
			if got, err := output(cpio); err != nil || string(got) != c.want {
				t.Errorf("cpio %s: got %q, %v, want %q", c.args, got, err, c.want)
			}
		})
	}
}

func TestCommandError(t *testing.T) {
	for _, c := range []struct {
		name, console string
		wantErr       bool
	}{
		{"success", "PASS\r\n\r\nguest: exit 0\r\n", false},
		{"failure", "FAIL\r\n\r\nguest: exit 1\r\n", true},
		{"killed", "\r\nguest: exit -1\r\n", true},
		{"kernel panic", "PASS\r\nKernel panic", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := commandError(c.console); (err != nil) != c.wantErr {
				t.Errorf("commandError(%q): got %v, want an error: %v", c.console, err, c.wantErr)
			}
		})
	}
}
