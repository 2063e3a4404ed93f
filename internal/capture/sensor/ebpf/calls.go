//go:build linux

package ebpf

import (
	_ "embed"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A call is a system call or an io_uring operation, and what to capture of it. The
// numbers in its fields are argument positions, from 1. struct call_spec in
// bpf/record.h explains the fields.
type call struct {
	action      bpfAction
	layout      bpfLayout
	dirs, names [2]uint8
	values      [3]uint8
	data        uint8
	address     [2]uint8 // the struct sockaddr and its size

	name string // its key in callsByName
}

// These hold the positions of a call's arguments, from 1: names: args2{2, 4} says that the
// second and fourth arguments are paths.
type (
	args2 = [2]uint8
	args3 = [3]uint8
)

const cwd = uint8(bpfARG_CWD)

// The members of an io_uring submission, as arguments.
const (
	sqeFD = iota + 1
	sqeAddr
	sqeAddr2
	sqeLen
	sqeFlags
	sqeAddrLen
	sqeAddr3 = sqeAddrLen // of a setxattr, which has no address
)

// callsByName returns every call that the sensor records. numbers.txt has their
// numbers in each ABI.
func callsByName() map[string]call {
	return map[string]call{
		// Values: the flags.
		"open":              {action: bpfACTION_OPEN, dirs: args2{cwd}, names: args2{1}, values: args3{2}},
		"creat":             {action: bpfACTION_OPEN, dirs: args2{cwd}, names: args2{1}},
		"openat":            {action: bpfACTION_OPEN, dirs: args2{1}, names: args2{2}, values: args3{3}},
		"openat2":           {action: bpfACTION_OPEN, dirs: args2{1}, names: args2{2}, values: args3{3}, layout: bpfLAYOUT_POINTER},
		"open_by_handle_at": {action: bpfACTION_OPEN, values: args3{3}},
		"uring_openat":      {action: bpfACTION_OPEN, dirs: args2{sqeFD}, names: args2{sqeAddr}, values: args3{sqeFlags}},
		"uring_openat2":     {action: bpfACTION_OPEN, dirs: args2{sqeFD}, names: args2{sqeAddr}, values: args3{sqeAddr2}, layout: bpfLAYOUT_POINTER},
		"rename":            {action: bpfACTION_RENAME, dirs: args2{cwd, cwd}, names: args2{1, 2}},
		"renameat":          {action: bpfACTION_RENAME, dirs: args2{1, 3}, names: args2{2, 4}},
		"renameat2":         {action: bpfACTION_RENAME, dirs: args2{1, 3}, names: args2{2, 4}, values: args3{5}},
		"uring_renameat":    {action: bpfACTION_RENAME, dirs: args2{sqeFD, sqeLen}, names: args2{sqeAddr, sqeAddr2}, values: args3{sqeFlags}},
		"link":              {action: bpfACTION_LINK, dirs: args2{cwd, cwd}, names: args2{1, 2}},
		"linkat":            {action: bpfACTION_LINK, dirs: args2{1, 3}, names: args2{2, 4}, values: args3{5}},
		"uring_linkat":      {action: bpfACTION_LINK, dirs: args2{sqeFD, sqeLen}, names: args2{sqeAddr, sqeAddr2}, values: args3{sqeFlags}},

		// The directory given for a link's target matters only if the target is
		// absolute.
		"symlink":         {action: bpfACTION_SYMLINK, dirs: args2{cwd, cwd}, names: args2{1, 2}},
		"symlinkat":       {action: bpfACTION_SYMLINK, dirs: args2{2, 2}, names: args2{1, 3}},
		"uring_symlinkat": {action: bpfACTION_SYMLINK, dirs: args2{sqeFD, sqeFD}, names: args2{sqeAddr, sqeAddr2}},
		"unlink":          {action: bpfACTION_DELETE, dirs: args2{cwd}, names: args2{1}},
		"rmdir":           {action: bpfACTION_DELETE, dirs: args2{cwd}, names: args2{1}},
		"unlinkat":        {action: bpfACTION_DELETE, dirs: args2{1}, names: args2{2}},
		"uring_unlinkat":  {action: bpfACTION_DELETE, dirs: args2{sqeFD}, names: args2{sqeAddr}},
		"mkdir":           {action: bpfACTION_MKDIR, dirs: args2{cwd}, names: args2{1}},
		"mkdirat":         {action: bpfACTION_MKDIR, dirs: args2{1}, names: args2{2}},
		"uring_mkdirat":   {action: bpfACTION_MKDIR, dirs: args2{sqeFD}, names: args2{sqeAddr}},
		"mknod":           {action: bpfACTION_MKNOD, dirs: args2{cwd}, names: args2{1}},
		"mknodat":         {action: bpfACTION_MKNOD, dirs: args2{1}, names: args2{2}},
		"truncate":        {action: bpfACTION_TRUNCATE, dirs: args2{cwd}, names: args2{1}},
		"ftruncate":       {action: bpfACTION_TRUNCATE, dirs: args2{1}},
		"uring_ftruncate": {action: bpfACTION_TRUNCATE, dirs: args2{sqeFD}},

		// Values: the mode, or the two ids; then the flags.
		"chmod":     {action: bpfACTION_CHMOD, dirs: args2{cwd}, names: args2{1}, values: args3{2}},
		"fchmod":    {action: bpfACTION_CHMOD, dirs: args2{1}, values: args3{2}},
		"fchmodat":  {action: bpfACTION_CHMOD, dirs: args2{1}, names: args2{2}, values: args3{3}},
		"fchmodat2": {action: bpfACTION_CHMOD, dirs: args2{1}, names: args2{2}, values: args3{3, 0, 4}},
		"chown":     {action: bpfACTION_CHOWN, dirs: args2{cwd}, names: args2{1}, values: args3{2, 3}},
		"lchown":    {action: bpfACTION_CHOWN, dirs: args2{cwd}, names: args2{1}, values: args3{2, 3}},
		"fchown":    {action: bpfACTION_CHOWN, dirs: args2{1}, values: args3{2, 3}},
		"fchownat":  {action: bpfACTION_CHOWN, dirs: args2{1}, names: args2{2}, values: args3{3, 4, 5}},

		// The second name is the attribute's. Values: the flags of a call that takes a directory.
		"setxattr":        {action: bpfACTION_XATTR, dirs: args2{cwd}, names: args2{1, 2}},
		"lsetxattr":       {action: bpfACTION_XATTR, dirs: args2{cwd}, names: args2{1, 2}},
		"fsetxattr":       {action: bpfACTION_XATTR, dirs: args2{1}, names: args2{0, 2}},
		"setxattrat":      {action: bpfACTION_XATTR, dirs: args2{1}, names: args2{2, 4}, values: args3{3}},
		"removexattr":     {action: bpfACTION_XATTR, dirs: args2{cwd}, names: args2{1, 2}},
		"lremovexattr":    {action: bpfACTION_XATTR, dirs: args2{cwd}, names: args2{1, 2}},
		"fremovexattr":    {action: bpfACTION_XATTR, dirs: args2{1}, names: args2{0, 2}},
		"removexattrat":   {action: bpfACTION_XATTR, dirs: args2{1}, names: args2{2, 4}, values: args3{3}},
		"uring_setxattr":  {action: bpfACTION_XATTR, dirs: args2{cwd}, names: args2{sqeAddr3, sqeAddr}},
		"uring_fsetxattr": {action: bpfACTION_XATTR, dirs: args2{sqeFD}, names: args2{0, sqeAddr}},

		// Values: the kind of lock, and fcntl's command.
		"flock": {action: bpfACTION_FLOCK, dirs: args2{1}, values: args3{2}},
		"fcntl": {action: bpfACTION_FCNTL, dirs: args2{1}, values: args3{3, 2}, layout: bpfLAYOUT_POINTER},

		"execve":   {action: bpfACTION_FAILED_EXEC, dirs: args2{cwd}, names: args2{1}, data: 2},
		"execveat": {action: bpfACTION_FAILED_EXEC, dirs: args2{1}, names: args2{2}, data: 3},

		// Values: the target process, and the signal or request.
		"kill":              {action: bpfACTION_SIGNAL, values: args3{1, 2}},
		"tkill":             {action: bpfACTION_SIGNAL, values: args3{1, 2}},
		"tgkill":            {action: bpfACTION_SIGNAL, values: args3{1, 3}},
		"rt_sigqueueinfo":   {action: bpfACTION_SIGNAL, values: args3{1, 2}},
		"rt_tgsigqueueinfo": {action: bpfACTION_SIGNAL, values: args3{1, 3}},
		"pidfd_send_signal": {action: bpfACTION_SIGNAL, values: args3{1, 2}, layout: bpfLAYOUT_PIDFD},
		"ptrace":            {action: bpfACTION_PTRACE, values: args3{2, 1}},
		"process_vm_readv":  {action: bpfACTION_INSPECT, values: args3{1}},
		"process_vm_writev": {action: bpfACTION_INSPECT, values: args3{1}},
		"pidfd_getfd":       {action: bpfACTION_INSPECT, values: args3{1}, layout: bpfLAYOUT_PIDFD},

		// Values: the ids, the effective one first.
		"setuid":    {action: bpfACTION_SETUID, values: args3{1, 1, 1}},
		"setreuid":  {action: bpfACTION_SETUID, values: args3{2, 1, 1}},
		"setresuid": {action: bpfACTION_SETUID, values: args3{2, 1, 3}},

		"mount":         {action: bpfACTION_MOUNT, dirs: args2{cwd}, names: args2{2}},
		"umount":        {action: bpfACTION_MOUNT, dirs: args2{cwd}, names: args2{1}},
		"move_mount":    {action: bpfACTION_MOUNT, dirs: args2{3}, names: args2{4}},
		"mount_setattr": {action: bpfACTION_MOUNT, dirs: args2{1}, names: args2{2}},
		"pivot_root":    {action: bpfACTION_CHROOT, dirs: args2{cwd}, names: args2{1}},
		"chroot":        {action: bpfACTION_CHROOT, dirs: args2{cwd}, names: args2{1}},

		// Values: the flags, or bpf's command.
		"clone":         {action: bpfACTION_CLONE, values: args3{1}},
		"clone3":        {action: bpfACTION_CLONE, values: args3{1}, layout: bpfLAYOUT_POINTER},
		"unshare":       {action: bpfACTION_UNSHARE, values: args3{1}},
		"setns":         {action: bpfACTION_SETNS, values: args3{2}},
		"init_module":   {action: bpfACTION_MODULE},
		"finit_module":  {action: bpfACTION_MODULE, dirs: args2{1}},
		"delete_module": {action: bpfACTION_MODULE, names: args2{1}},
		"bpf":           {action: bpfACTION_BPF, values: args3{1}},

		"connect":       {action: bpfACTION_CONNECT, dirs: args2{1}, address: args2{2, 3}},
		"uring_connect": {action: bpfACTION_CONNECT, address: args2{sqeAddr, sqeAddr2}},
		"listen":        {action: bpfACTION_LISTEN, dirs: args2{1}},
		"uring_listen":  {action: bpfACTION_LISTEN},
		"accept":        {action: bpfACTION_ACCEPT},

		// Values: the flags, and the number of elements if data is an array of struct iovec.
		"write":         {action: bpfACTION_SEND, dirs: args2{1}, data: 2},
		"writev":        {action: bpfACTION_SEND, dirs: args2{1}, data: 2, values: args3{0, 3}},
		"send":          {action: bpfACTION_SEND, dirs: args2{1}, data: 2, values: args3{4}},
		"sendto":        {action: bpfACTION_SEND, dirs: args2{1}, data: 2, values: args3{4}, address: args2{5, 6}},
		"sendmsg":       {action: bpfACTION_SEND, dirs: args2{1}, data: 2, values: args3{3}, layout: bpfLAYOUT_MSGHDR},
		"sendmmsg":      {action: bpfACTION_SEND, dirs: args2{1}, data: 2, values: args3{4}, layout: bpfLAYOUT_MMSGHDR},
		"uring_write":   {action: bpfACTION_SEND, data: sqeAddr},
		"uring_writev":  {action: bpfACTION_SEND, data: sqeAddr, values: args3{0, sqeLen}},
		"uring_send":    {action: bpfACTION_SEND, data: sqeAddr, values: args3{sqeFlags}, address: args2{sqeAddr2, sqeAddrLen}},
		"uring_sendmsg": {action: bpfACTION_SEND, data: sqeAddr, values: args3{sqeFlags}, layout: bpfLAYOUT_MSGHDR},
		"read":          {action: bpfACTION_RECEIVE, dirs: args2{1}, data: 2},
		"readv":         {action: bpfACTION_RECEIVE, dirs: args2{1}, data: 2, values: args3{0, 3}},
		"recv":          {action: bpfACTION_RECEIVE, dirs: args2{1}, data: 2, values: args3{4}},
		"recvfrom":      {action: bpfACTION_RECEIVE, dirs: args2{1}, data: 2, values: args3{4}, address: args2{5}},
		"recvmsg":       {action: bpfACTION_RECEIVE, dirs: args2{1}, data: 2, values: args3{3}, layout: bpfLAYOUT_MSGHDR},
		"recvmmsg":      {action: bpfACTION_RECEIVE, dirs: args2{1}, data: 2, values: args3{4}, layout: bpfLAYOUT_MMSGHDR},
		"uring_read":    {action: bpfACTION_RECEIVE, data: sqeAddr},
		"uring_readv":   {action: bpfACTION_RECEIVE, data: sqeAddr, values: args3{0, sqeLen}},
		"uring_recv":    {action: bpfACTION_RECEIVE, data: sqeAddr, values: args3{sqeFlags}},
		"uring_recvmsg": {action: bpfACTION_RECEIVE, data: sqeAddr, values: args3{sqeFlags}, layout: bpfLAYOUT_MSGHDR},

		// Dirs: where the bytes go, and where they come from.
		"sendfile":     {action: bpfACTION_SPLICE, dirs: args2{1, 2}},
		"splice":       {action: bpfACTION_SPLICE, dirs: args2{3, 1}},
		"uring_splice": {action: bpfACTION_SPLICE, dirs: args2{sqeFD, sqeAddrLen}},
	}
}

//go:embed numbers.txt
var numbers string

// abiColumns maps each architecture's columns in numbers.txt to where their calls
// start in the call table.
var abiColumns = map[string]map[string]bpfAbi{
	"amd64": {"amd64": bpfABI_NATIVE, "386": bpfABI_COMPAT, "socketcall": bpfABI_SOCKETCALL, "uring": bpfABI_URING},
	"arm64": {"arm64": bpfABI_NATIVE, "arm": bpfABI_COMPAT, "uring": bpfABI_URING},
}

// callTable returns this architecture's calls, at the indexes that the BPF
// programs use.
var callTable = sync.OnceValue(func() *[bpfABI_END]call {
	var table [bpfABI_END]call
	var headers []string
	calls := callsByName()
	for line := range strings.Lines(numbers) {
		line, _, _ = strings.Cut(line, "#")
		cells := strings.Fields(line)
		if len(headers) == 0 {
			headers = cells
			continue
		}
		for header, base := range abiColumns[runtime.GOARCH] {
			number, err := strconv.Atoi(cells[slices.Index(headers, header)])
			if err != nil {
				continue // this ABI lacks the call
			}
			name, uid16 := strings.CutSuffix(cells[0], "16")
			c := calls[name]
			c.name = name
			if uid16 {
				c.layout = bpfLAYOUT_UID16
			}
			table[int(base)+number] = c
		}
	}
	return &table
})

// callSpecs returns the call table in the form that the BPF programs read.
func callSpecs() (all [bpfABI_END]bpfCallSpec) {
	for i, c := range callTable() {
		all[i] = bpfCallSpec{
			Action: uint8(c.action), Layout: uint8(c.layout), Dirs: c.dirs, Names: c.names,
			Values: c.values, Data: c.data, Address: c.address[0], AddressSize: c.address[1],
		}
	}
	return all
}
