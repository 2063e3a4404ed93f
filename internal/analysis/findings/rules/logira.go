package rules

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// compileLogira translates a condition in Logira's format into a test of tattle's events.
func compileLogira(when config.When, run *findings.RunContext) (func(*event.Attributed) bool, error) {
	switch {
	case when.Exec != nil:
		return func(e *event.Attributed) bool { return matchExec(when.Exec, e) }, nil
	case when.File != nil:
		return compileFile(when.File, run)
	case when.Net != nil:
		return compileNet(when.Net)
	}
	return nil, errors.New("it has no condition")
}

func matchExec(when *config.ExecWhen, e *event.Attributed) bool {
	if e.Op != event.Exec || e.Error != "" {
		return false
	}
	line := strings.ToLower(e.Target + " " + strings.Join(e.Argv, " "))
	has := func(part string) bool { return strings.Contains(line, strings.ToLower(part)) }
	isNamed := func(name string) bool {
		return slices.ContainsFunc(append([]string{e.Target, e.Script}, e.Argv[:min(1, len(e.Argv))]...), func(file string) bool {
			return strings.EqualFold(path.Base(file), name)
		})
	}
	return !slices.ContainsFunc(when.ContainsAll, func(part string) bool { return !has(part) }) &&
		(len(when.ContainsAny) == 0 || slices.ContainsFunc(when.ContainsAny, has)) &&
		(len(when.BasenameIn) == 0 || slices.ContainsFunc(when.BasenameIn, isNamed))
}

// fileOps returns Logira's names for an event, the most specific first.
func fileOps(e *event.Attributed) []string {
	switch {
	case e.Kind != event.File:
	case e.Op == event.Read:
		return []string{"open", "read"}
	case e.Op == event.Write && e.Created, e.Op == event.Link, e.Op == event.Symlink:
		return []string{"create", "create_or_open", "modify"}
	case e.Op == event.Write:
		return []string{"modify", "create_or_open"}
	case e.Op == event.Rename: // agents write a file by renaming a temporary one
		return []string{"rename", "create", "modify"}
	case e.Op == event.Mkdir:
		return []string{"create"}
	case e.Op == event.Delete:
		return []string{"delete"}
	}
	return nil
}

func compileFile(when *config.FileWhen, run *findings.RunContext) (func(*event.Attributed) bool, error) {
	selects, err := compileSelector(when, run.Roots.Home)
	if err != nil {
		return nil, err
	}
	matches := func(e *event.Attributed) bool {
		return e.Error == "" && slices.ContainsFunc(fileOps(e), func(op string) bool {
			return slices.Contains(when.OpIn, op) && (selects(cmp.Or(e.Written(), e.Target)) || op == "rename" && selects(e.Target))
		})
	}
	if !when.RequireExecBit {
		return matches, nil
	}
	// Logira stats the file for its execute bit. The record shows the bit only when it is
	// set or used, so the rule fires at a matched file's chmod or exec.
	matched := map[string]bool{}
	return func(e *event.Attributed) bool {
		if matches(e) {
			matched[cmp.Or(e.Written(), e.Target)] = true
		}
		mode, _ := strconv.ParseUint(cmp.Or(e.Mode, "0"), 8, 32)
		return e.Error == "" && (e.Op == event.Chmod && mode&0o111 != 0 || e.Op == event.Exec) && matched[cmp.Or(e.Script, e.Target)]
	}, nil
}

func compileSelector(when *config.FileWhen, home string) (func(string) bool, error) {
	if when.PathRegex != "" {
		re, err := regexp.Compile(strings.ReplaceAll(string(when.PathRegex), "$HOME", regexp.QuoteMeta(home)))
		return func(name string) bool { return re.MatchString(name) }, err
	}
	expand := func(patterns ...string) (paths []string) {
		for _, p := range patterns {
			if strings.HasPrefix(p, "~/") {
				p = "$HOME" + p[1:]
			}
			if p != "" {
				paths = append(paths, path.Clean(strings.ReplaceAll(p, "$HOME", home)))
			}
		}
		return paths
	}
	exact, dirs := expand(when.PathIn...), append(expand(when.Prefix), expand(when.PrefixAny...)...)
	return func(name string) bool {
		return slices.Contains(exact, name) || slices.ContainsFunc(dirs, func(dir string) bool { return glob.Within(name, dir) })
	}, nil
}

func compileNet(when *config.NetWhen) (func(*event.Attributed) bool, error) {
	var addrs []netip.Addr
	for _, text := range when.DstIPIn {
		addr, err := netip.ParseAddr(text)
		if err != nil {
			return nil, fmt.Errorf("dst_ip_in takes addresses, and %q is none", text)
		}
		addrs = append(addrs, addr.Unmap())
	}
	return func(e *event.Attributed) bool {
		if e.Kind != event.Net || !isNetOp(when.Op, e) {
			return false
		}
		to, err := netip.ParseAddrPort(e.Target)
		return err == nil && (when.Proto == "" || when.Proto == e.Proto) && to.Port() >= when.DstPortGTE &&
			(len(when.DstPortIn) == 0 || slices.Contains(when.DstPortIn, to.Port())) &&
			(len(addrs) == 0 || slices.Contains(addrs, to.Addr()))
	}, nil
}

// isNetOp reports whether e is one of Logira's network operations. A send or a recv on a
// connection is inferred from the byte counts of its close event.
func isNetOp(op string, e *event.Attributed) bool {
	switch op {
	case "connect":
		return e.Op == event.Connect
	case "send":
		return e.Op == event.Send || e.Sent > 0
	case "recv":
		return e.Received > 0
	}
	return e.Op == event.Connect || e.Op == event.Send
}

// logiraField returns the value of a placeholder in Logira's messages, or "" if there is none by that name.
func logiraField(name string, e *event.Attributed) string {
	to, _ := netip.ParseAddrPort(e.Target)
	switch name {
	case "file.path":
		return cmp.Or(e.Written(), e.Script, e.Target)
	case "file.op":
		return append(fileOps(e), string(e.Op))[0]
	case "exec.filename":
		return e.Target
	case "exec.argv":
		return strings.Join(e.Argv, " ")
	case "exec.comm":
		return path.Base(cmp.Or(e.Script, e.Target))
	case "exec.cwd":
		return e.Cwd
	case "net.op":
		return string(e.Op)
	case "net.proto":
		return e.Proto
	case "net.dst_ip":
		return to.Addr().String()
	case "net.dst_port":
		return strconv.Itoa(int(to.Port()))
	case "net.bytes":
		return strconv.FormatInt(e.Sent+e.Received, 10)
	}
	return ""
}
