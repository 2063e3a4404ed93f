package catalog

// TakesScript reports whether a program hands one of its arguments to a shell without a -c before it, as ssh does.
func TakesScript(program string) bool {
	switch program {
	case "ssh", "eval", "watch", "tmux", "screen", "parallel", "hyperfine", "concurrently", "nodemon", "watchexec", "entr", "sg", "nix-shell", "ansible":
		return true
	}
	return false
}
