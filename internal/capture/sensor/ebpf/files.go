//go:build linux

package ebpf

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

var fileOps = map[bpfAction]event.Op{
	bpfACTION_DELETE:   event.Delete,
	bpfACTION_RENAME:   event.Rename,
	bpfACTION_LINK:     event.Link,
	bpfACTION_SYMLINK:  event.Symlink,
	bpfACTION_MKDIR:    event.Mkdir,
	bpfACTION_MKNOD:    event.Write,
	bpfACTION_TRUNCATE: event.Write,
	bpfACTION_CHMOD:    event.Chmod,
	bpfACTION_CHOWN:    event.Chown,
	bpfACTION_XATTR:    event.Xattr,
	bpfACTION_FLOCK:    event.Lock,
	bpfACTION_FCNTL:    event.Lock,
}

func (d *decoder) file(r *record) {
	// A call that a signal or the freezer interrupted, as while it was held, has done nothing and
	// is usually made again. Only a wait for a lock is worth an event.
	if sensor.Interrupted(int64(r.Result)) && fileOps[r.action()] != event.Lock {
		return
	}
	if r.action() == bpfACTION_OPEN {
		d.open(r)
		return
	}
	e := newEvent(r, event.File, fileOps[r.action()])
	follow := false
	switch r.action() {
	case bpfACTION_MKNOD:
		e.Created = e.Error == ""
	case bpfACTION_TRUNCATE:
		e.Truncated, follow = e.Error == "", true
	case bpfACTION_CHMOD:
		e.Mode, follow = event.FormatPerm(r.Values[0]), r.Values[2]&unix.AT_SYMLINK_NOFOLLOW == 0
	case bpfACTION_CHOWN:
		e.Mode, follow = sensor.Owner(r.id(0), r.id(1)), r.Values[2]&unix.AT_SYMLINK_NOFOLLOW == 0 && r.call().name != "lchown"
	case bpfACTION_XATTR:
		name := r.call().name
		e.Mode, e.Detail = event.XattrSet, string(r.operands[1].name)
		if strings.Contains(name, "remove") {
			e.Mode = event.XattrRemove
		}
		follow = r.Values[0]&unix.AT_SYMLINK_NOFOLLOW == 0 && name != "lsetxattr" && name != "lremovexattr"
	case bpfACTION_FLOCK:
		e.Mode, e.Waited = sensor.FlockMode(r.Values[0]), int64(r.Extra)
	case bpfACTION_FCNTL:
		e.Mode, e.Waited = sensor.FcntlMode(uint16(r.Values[0])), int64(r.Extra)
	case bpfACTION_LINK:
		follow = r.Values[0]&unix.AT_SYMLINK_FOLLOW != 0
	}
	d.setTarget(e, r, follow)

	if e.Op == event.Rename || e.Op == event.Link || e.Op == event.Symlink {
		e.Dest = d.operandPath(e, r, &r.operands[1], false)
	}
	if text := string(r.operands[0].name); e.Op == event.Symlink && !path.IsAbs(text) {
		e.Target = path.Join(path.Dir(e.Dest), text)
	}
	d.add(e)
	if e.Op == event.Rename && r.Values[0]&unix.RENAME_EXCHANGE != 0 {
		back := *e
		back.Target, back.Dest, back.Typed = e.Dest, e.Target, ""
		d.add(&back)
	}
}

func (d *decoder) open(r *record) {
	flags, file := uint64(r.Values[0]), &r.operands[0]
	if r.call().name == "creat" {
		flags = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	}
	e := newEvent(r, event.File, "")
	d.setTarget(e, r, flags&(unix.O_NOFOLLOW|unix.O_EXCL) == 0)
	if e.Inferred {
		// There is no file to inspect, so only O_EXCL shows that the open created
		// one.
		e.Created = e.Error == "" && flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
	} else {
		e.Created = file.has(bpfFLAG_CREATED) || e.Error == "" && flags&unix.O_TMPFILE == unix.O_TMPFILE
	}
	d.events = sensor.AppendOpen(d.events, e, flags, !e.Inferred && file.has(bpfFLAG_DIR))
}

// setTarget sets e.Target and e.Typed from the record's first operand.
func (d *decoder) setTarget(e *event.Raw, r *record, follow bool) {
	o := &r.operands[0]
	e.Target = d.operandPath(e, r, o, follow)
	if string(o.name) != e.Target {
		e.Typed = string(o.name)
	}
}

// operandPath returns the path of an operand, and marks e if that is inferred or
// cut. follow means that the call follows a symbolic link in the last component.
func (d *decoder) operandPath(e *event.Raw, r *record, o *operand, follow bool) string {
	e.Cut = e.Cut || o.has(bpfFLAG_CUT) || len(o.name) >= sensor.MaxPath
	rest := o.name[o.prefixLen:]
	switch {
	case o.known && !o.has(bpfFLAG_BASE):
		return d.paths.kernelPath(o)
	case o.unreadable:
		if e.Error == "" {
			d.add(lost(e.Time, 1, "a process took a file's name out of its memory before the sensor could read it"))
		}
		return ""
	case len(o.name) == 0 && r.Result == -int32(unix.ENOENT):
		return "" // an empty name, without AT_EMPTY_PATH
	case len(rest) == 0 && (follow || o.prefixLen == 0):
		return d.paths.kernelPath(o)
	}
	e.Inferred = true
	if !o.known || len(rest) == 0 {
		return string(o.name)
	}
	return d.paths.infer(o, r.MntNs, lookup{name: string(rest), follow: follow, uid: d.processOf(r.Pid).uid, time: e.Time})
}
