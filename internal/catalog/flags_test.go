package catalog

import (
	"slices"
	"strings"
	"testing"
)

func TestCanonicalArgs(t *testing.T) {
	for _, c := range []struct{ name, command, want string }{
		{"flags run together", "git clean -qxdf", "clean -d -f -x"},
		{"a global option", "git -c a=b reset HEAD --hard", "-c a=b reset --hard"},
		{"an unknown letter", "git clean -fe x", "clean -fe x"},
		{"an unknown option's value", "git clean -f -e -q", "clean -f -e -q"},
		{"after two dashes", "rm -- -v --quiet", "-- -v --quiet"},
		{"an unknown program", "pkill -v --quiet a", "-v a"},
		{"two subcommands", "docker system prune -af", "system prune --all"},
		{"a launched command", "sudo -n -u bob rm -v -fr a", "-u bob rm -f -r a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			argv := strings.Fields(c.command)
			if got := strings.Join(CanonicalArgs(argv[0], argv[1:]), " "); got != c.want {
				t.Errorf("CanonicalArgs(%q): got %q, want %q", c.command, got, c.want)
			}
		})
	}
}

func FuzzCanonicalArgsKeepsOperands(f *testing.F) {
	f.Add("sudo git -C a push -qf origin -- main")
	f.Fuzz(func(t *testing.T, command string) {
		argv := strings.Split(command, " ")
		got := CanonicalArgs(argv[0], argv[1:])
		for _, arg := range argv[1:] {
			if !strings.HasPrefix(arg, "-") && !slices.Contains([]string{"HEAD", "@", "."}, arg) && !slices.Contains(got, arg) {
				t.Errorf("CanonicalArgs(%q): got %q, want %q in it", command, got, arg)
			}
		}
	})
}
