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

type (
	two   = [2]uint8
	three = [3]uint8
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
)

// callsByName returns every call that the sensor records. numbers.txt has their
// numbers in each ABI.
func callsByName() map[string]call {
	return map[string]call{
		// Values: the flags.
		"open":              {action: bpfACTION_OPEN, dirs: two{cwd}, names: two{1}, values: three{2}},
		"creat":             {action: bpfACTION_OPEN, dirs: two{cwd}, names: two{1}},
		"openat":            {action: bpfACTION_OPEN, dirs: two{1}, names: two{2}, values: three{3}},
		"openat2":           {action: bpfACTION_OPEN, dirs: two{1}, names: two{2}, values: three{3}, layout: bpfLAYOUT_POINTER},
		"open_by_handle_at": {action: bpfACTION_OPEN, values: three{3}},
		"uring_openat":      {action: bpfACTION_OPEN, dirs: two{sqeFD}, names: two{sqeAddr}, values: three{sqeFlags}},
		"uring_openat2":     {action: bpfACTION_OPEN, dirs: two{sqeFD}, names: two{sqeAddr}, values: three{sqeAddr2}, layout: bpfLAYOUT_POINTER},
		"rename":            {action: bpfACTION_RENAME, dirs: two{cwd, cwd}, names: two{1, 2}},
		"renameat":          {action: bpfACTION_RENAME, dirs: two{1, 3}, names: two{2, 4}},
		"renameat2":         {action: bpfACTION_RENAME, dirs: two{1, 3}, names: two{2, 4}, values: three{5}},
		"uring_renameat":    {action: bpfACTION_RENAME, dirs: two{sqeFD, sqeLen}, names: two{sqeAddr, sqeAddr2}, values: three{sqeFlags}},
		"link":              {action: bpfACTION_LINK, dirs: two{cwd, cwd}, names: two{1, 2}},
		"linkat":            {action: bpfACTION_LINK, dirs: two{1, 3}, names: two{2, 4}, values: three{5}},
		"uring_linkat":      {action: bpfACTION_LINK, dirs: two{sqeFD, sqeLen}, names: two{sqeAddr, sqeAddr2}, values: three{sqeFlags}},

		// The directory given for a link's target matters only if the target is
		// absolute.
		"symlink":         {action: bpfACTION_SYMLINK, dirs: two{cwd, cwd}, names: two{1, 2}},
		"symlinkat":       {action: bpfACTION_SYMLINK, dirs: two{2, 2}, names: two{1, 3}},
		"uring_symlinkat": {action: bpfACTION_SYMLINK, dirs: two{sqeFD, sqeFD}, names: two{sqeAddr, sqeAddr2}},
		"unlink":          {action: bpfACTION_DELETE, dirs: two{cwd}, names: two{1}},
		"rmdir":           {action: bpfACTION_DELETE, dirs: two{cwd}, names: two{1}},
		"unlinkat":        {action: bpfACTION_DELETE, dirs: two{1}, names: two{2}},
		"uring_unlinkat":  {action: bpfACTION_DELETE, dirs: two{sqeFD}, names: two{sqeAddr}},
		"mkdir":           {action: bpfACTION_MKDIR, dirs: two{cwd}, names: two{1}},
		"mkdirat":         {action: bpfACTION_MKDIR, dirs: two{1}, names: two{2}},
		"uring_mkdirat":   {action: bpfACTION_MKDIR, dirs: two{sqeFD}, names: two{sqeAddr}},
		"mknod":           {action: bpfACTION_MKNOD, dirs: two{cwd}, names: two{1}},
		"mknodat":         {action: bpfACTION_MKNOD, dirs: two{1}, names: two{2}},
		"truncate":        {action: bpfACTION_TRUNCATE, dirs: two{cwd}, names: two{1}},
		"ftruncate":       {action: bpfACTION_TRUNCATE, dirs: two{1}},
		"uring_ftruncate": {action: bpfACTION_TRUNCATE, dirs: two{sqeFD}},

		// Values: the mode, or the two ids; then the flags.
		"chmod":     {action: bpfACTION_CHMOD, dirs: two{cwd}, names: two{1}, values: three{2}},
		"fchmod":    {action: bpfACTION_CHMOD, dirs: two{1}, values: three{2}},
		"fchmodat":  {action: bpfACTION_CHMOD, dirs: two{1}, names: two{2}, values: three{3}},
		"fchmodat2": {action: bpfACTION_CHMOD, dirs: two{1}, names: two{2}, values: three{3, 0, 4}},
		"chown":     {action: bpfACTION_CHOWN, dirs: two{cwd}, names: two{1}, values: three{2, 3}},
		"lchown":    {action: bpfACTION_CHOWN, dirs: two{cwd}, names: two{1}, values: three{2, 3}},
		"fchown":    {action: bpfACTION_CHOWN, dirs: two{1}, values: three{2, 3}},
		"fchownat":  {action: bpfACTION_CHOWN, dirs: two{1}, names: two{2}, values: three{3, 4, 5}},

		// Values: the kind of lock, and fcntl's command.
		"flock": {action: bpfACTION_FLOCK, dirs: two{1}, values: three{2}},
		"fcntl": {action: bpfACTION_FCNTL, dirs: two{1}, values: three{3, 2}, layout: bpfLAYOUT_POINTER},

		"execve":   {action: bpfACTION_FAILED_EXEC, dirs: two{cwd}, names: two{1}, data: 2},
		"execveat": {action: bpfACTION_FAILED_EXEC, dirs: two{1}, names: two{2}, data: 3},

		// Values: the target process, and the signal or request.
		"kill":              {action: bpfACTION_SIGNAL, values: three{1, 2}},
		"tkill":             {action: bpfACTION_SIGNAL, values: three{1, 2}},
		"tgkill":            {action: bpfACTION_SIGNAL, values: three{1, 3}},
		"rt_sigqueueinfo":   {action: bpfACTION_SIGNAL, values: three{1, 2}},
		"rt_tgsigqueueinfo": {action: bpfACTION_SIGNAL, values: three{1, 3}},
		"pidfd_send_signal": {action: bpfACTION_SIGNAL, values: three{1, 2}, layout: bpfLAYOUT_PIDFD},
		"ptrace":            {action: bpfACTION_PTRACE, values: three{2, 1}},
		"process_vm_readv":  {action: bpfACTION_INSPECT, values: three{1}},
		"process_vm_writev": {action: bpfACTION_INSPECT, values: three{1}},
		"pidfd_getfd":       {action: bpfACTION_INSPECT, values: three{1}, layout: bpfLAYOUT_PIDFD},

		// Values: the ids, the effective one first.
		"setuid":    {action: bpfACTION_SETUID, values: three{1, 1, 1}},
		"setreuid":  {action: bpfACTION_SETUID, values: three{2, 1, 1}},
		"setresuid": {action: bpfACTION_SETUID, values: three{2, 1, 3}},

		"mount":         {action: bpfACTION_MOUNT, dirs: two{cwd}, names: two{2}},
		"umount":        {action: bpfACTION_MOUNT, dirs: two{cwd}, names: two{1}},
		"move_mount":    {action: bpfACTION_MOUNT, dirs: two{3}, names: two{4}},
		"mount_setattr": {action: bpfACTION_MOUNT, dirs: two{1}, names: two{2}},
		"pivot_root":    {action: bpfACTION_CHROOT, dirs: two{cwd}, names: two{1}},
		"chroot":        {action: bpfACTION_CHROOT, dirs: two{cwd}, names: two{1}},

		// Values: the flags, or bpf's command.
		"clone":         {action: bpfACTION_CLONE, values: three{1}},
		"clone3":        {action: bpfACTION_CLONE, values: three{1}, layout: bpfLAYOUT_POINTER},
		"unshare":       {action: bpfACTION_UNSHARE, values: three{1}},
		"setns":         {action: bpfACTION_SETNS, values: three{2}},
		"init_module":   {action: bpfACTION_MODULE},
		"finit_module":  {action: bpfACTION_MODULE, dirs: two{1}},
		"delete_module": {action: bpfACTION_MODULE, names: two{1}},
		"bpf":           {action: bpfACTION_BPF, values: three{1}},

		"connect":       {action: bpfACTION_CONNECT, dirs: two{1}, address: two{2, 3}},
		"uring_connect": {action: bpfACTION_CONNECT, address: two{sqeAddr, sqeAddr2}},
		"listen":        {action: bpfACTION_LISTEN, dirs: two{1}},
		"uring_listen":  {action: bpfACTION_LISTEN},
		"accept":        {action: bpfACTION_ACCEPT},

		// Values: the flags, and the number of elements if data is an array of struct iovec.
		"write":         {action: bpfACTION_SEND, dirs: two{1}, data: 2},
		"writev":        {action: bpfACTION_SEND, dirs: two{1}, data: 2, values: three{0, 3}},
		"send":          {action: bpfACTION_SEND, dirs: two{1}, data: 2, values: three{4}},
		"sendto":        {action: bpfACTION_SEND, dirs: two{1}, data: 2, values: three{4}, address: two{5, 6}},
		"sendmsg":       {action: bpfACTION_SEND, dirs: two{1}, data: 2, values: three{3}, layout: bpfLAYOUT_MSGHDR},
		"sendmmsg":      {action: bpfACTION_SEND, dirs: two{1}, data: 2, values: three{4}, layout: bpfLAYOUT_MMSGHDR},
		"uring_write":   {action: bpfACTION_SEND, data: sqeAddr},
		"uring_writev":  {action: bpfACTION_SEND, data: sqeAddr, values: three{0, sqeLen}},
		"uring_send":    {action: bpfACTION_SEND, data: sqeAddr, values: three{sqeFlags}, address: two{sqeAddr2, sqeAddrLen}},
		"uring_sendmsg": {action: bpfACTION_SEND, data: sqeAddr, values: three{sqeFlags}, layout: bpfLAYOUT_MSGHDR},
		"read":          {action: bpfACTION_RECEIVE, dirs: two{1}, data: 2},
		"readv":         {action: bpfACTION_RECEIVE, dirs: two{1}, data: 2, values: three{0, 3}},
		"recv":          {action: bpfACTION_RECEIVE, dirs: two{1}, data: 2, values: three{4}},
		"recvfrom":      {action: bpfACTION_RECEIVE, dirs: two{1}, data: 2, values: three{4}, address: two{5}},
		"recvmsg":       {action: bpfACTION_RECEIVE, dirs: two{1}, data: 2, values: three{3}, layout: bpfLAYOUT_MSGHDR},
		"recvmmsg":      {action: bpfACTION_RECEIVE, dirs: two{1}, data: 2, values: three{4}, layout: bpfLAYOUT_MMSGHDR},
		"uring_read":    {action: bpfACTION_RECEIVE, data: sqeAddr},
		"uring_readv":   {action: bpfACTION_RECEIVE, data: sqeAddr, values: three{0, sqeLen}},
		"uring_recv":    {action: bpfACTION_RECEIVE, data: sqeAddr, values: three{sqeFlags}},
		"uring_recvmsg": {action: bpfACTION_RECEIVE, data: sqeAddr, values: three{sqeFlags}, layout: bpfLAYOUT_MSGHDR},

		// Dirs: where the bytes go, and where they come from.
		"sendfile":     {action: bpfACTION_SPLICE, dirs: two{1, 2}},
		"splice":       {action: bpfACTION_SPLICE, dirs: two{3, 1}},
		"uring_splice": {action: bpfACTION_SPLICE, dirs: two{sqeFD, sqeAddrLen}},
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
