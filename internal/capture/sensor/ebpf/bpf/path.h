// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Paths, taken from the kernel's own directory entries.

#pragma once

#include "output.h"
#include "read.h"

#define S_IFDIR 0040000
#define FMODE_CREATED 0x100000
#define MAX_MOUNTS 4096

// The inode of the mount namespace in which the run began.
const volatile u32 run_mnt_ns;

static __always_inline struct mount *mount_of(struct vfsmount *mnt)
{
	return (void *)mnt - bpf_core_field_offset(struct mount, mnt);
}

// append_component takes one step from s->dentry towards the root. If s->mount is
// set, the walk crosses mounts up to the root of the mount namespace, ignoring any
// chroot. Otherwise it stops at the root of the file system.
static long append_component(u32 i, struct loop *loop)
{
	struct scratch *s = loop->s;
	struct dentry *dentry = s->dentry;
	struct mount *mount = s->mount;

	if (mount && dentry == s->mount_root) {
		struct mount *parent = READ(mount, mnt_parent);
		if (parent == mount) {
			s->complete = true;
			return 1;
		}
		s->dentry = READ(mount, mnt_mountpoint);
		s->mount = parent;
		s->mount_root = READ(parent, mnt.mnt_root);
		return 0;
	}
	s->dentry = READ(dentry, d_parent);
	if (s->dentry == dentry) {
		s->complete = true;
		return 1;
	}
	void *to = record_at(s, s->size);
	if (!to || s->size - s->field_at > PATH_MAX + sizeof(struct field))
		return 1;
	long size = bpf_probe_read_kernel_str(to, NAME_MAX + 1, READ(dentry, d_name.name));
	if (size < 0)
		return 1;
	s->size += size;
	return 0;
}

// put_components opens a field with the path of a dentry, and reports whether the
// path is complete. If mount is set, s->mount_root must be its root.
static __always_inline bool put_components(struct scratch *s, u32 tag, u32 operand, u64 mount, u64 dentry)
{
	if (!open_field(s, tag, operand))
		return false;
	s->mount = (void *)mount;
	s->dentry = (void *)dentry;
	s->complete = false;
	bpf_loop(PATH_MAX, append_component, &(struct loop){s}, 0);
	return s->complete;
}

// put_path adds the path of a dentry under a vfsmount.
__noinline int put_path(struct scratch *s, u32 operand, u64 mnt, u64 entry, u32 flags)
{
	struct mount *mount = mount_of((void *)mnt);
	struct dentry *dentry = (void *)entry;

	if (!s || !dentry)
		return 0;
	struct mnt_namespace *ns = READ(mount, mnt_ns);
	bool in_run_ns = READ(ns, ns.inum) == run_mnt_ns;

	// Pipes, sockets and memfds have no parent directory.
	s->mount_root = READ(mount, mnt.mnt_root);
	if (dentry == READ(dentry, d_parent) && dentry != s->mount_root) {
		u64 *to = open_field(s, TAG_PSEUDO, operand);
		if (!to)
			return 0;
		*to = BPF_CORE_READ(dentry, d_inode, i_ino);
		long size = bpf_probe_read_kernel_str(to + 1, NAME_MAX + 1, BPF_CORE_READ(dentry, d_name.name));
		close_field(s, sizeof(*to) + (size > 0 ? size - 1 : 0), BPF_CORE_READ(dentry, d_sb, s_magic));
		return 0;
	}

	if (!put_components(s, TAG_PATH, operand, (u64)mount, entry))
		flags |= FLAG_CUT;
	close_field(s, 0, flags);
	if (in_run_ns)
		return 0;

	// A foreign mount namespace can mount a file anywhere. The device and the path
	// within the file system identify the file.
	u32 before = s->size;
	if (put_components(s, TAG_FS_PATH, operand, 0, entry))
		close_field(s, 0, BPF_CORE_READ(mount, mnt.mnt_sb, s_dev));
	else
		s->size = before;
	return 0;
}

static __always_inline void put_struct_path(struct scratch *s, u32 operand, struct path *path, u32 flags)
{
	put_path(s, operand, (u64)READ(path, mnt), (u64)READ(path, dentry), flags);
}

// put_descriptor adds the file behind a descriptor, and reports whether there is
// one.
__noinline int put_descriptor(struct scratch *s, u32 operand, int fd, u32 flags)
{
	if (fd == AT_FDCWD) {
		put_struct_path(s, operand, &bpf_get_current_task_btf()->fs->pwd, flags);
		return true;
	}
	struct file *file = file_of(fd);
	if (!file)
		return false;
	struct inode *inode = READ(file, f_inode);
	if ((READ(inode, i_mode) & S_IFMT) == S_IFDIR)
		flags |= FLAG_DIR;
	if (READ(file, f_mode) & FMODE_CREATED)
		flags |= FLAG_CREATED;
	put_struct_path(s, operand, &file->f_path, flags);
	return true;
}

static __always_inline void put_root(struct scratch *s, u32 operand, u32 flags)
{
	put_struct_path(s, operand, &bpf_get_current_task_btf()->fs->root, flags);
}

// put_name adds a string from the caller's memory, or from the kernel's. It is
// truncated at PATH_MAX.
__noinline int put_name(struct scratch *s, u32 operand, u64 name, bool kernel)
{
	if (!s)
		return 0;
	void *to = open_field(s, TAG_NAME, operand);
	if (!to)
		return 0;
	long size = kernel ? bpf_probe_read_kernel_str(to, PATH_MAX + 1, (void *)name) :
			     bpf_probe_read_user_str(to, PATH_MAX + 1, (void *)name);
	if (size < 0)
		((struct field *)to - 1)->tag = TAG_UNREADABLE;
	close_field(s, size > 0 ? size - 1 : 0, 0);
	return 0;
}

// prefix is the length of a string literal if name starts with it, and otherwise
// 0.
#define prefix(name, literal) (bpf_strncmp(name, sizeof(literal) - 1, literal) ? 0 : sizeof(literal) - 1)

// put_base adds the directory that the name just added is relative to. For a name
// that starts with one of the caller's links in /proc, such as /proc/self/fd/3,
// that is the link's target.
__noinline int put_base(struct scratch *s, u32 operand, int dirfd)
{
	if (!s)
		return 0;
	struct field *field = record_at(s, s->field_at);
	if (!field)
		return 0;
	char *name = (char *)(field + 1);
	if (name[0] != '/')
		return put_descriptor(s, operand, dirfd, FLAG_BASE);

	u32 used = prefix(name, "/proc/self/fd/") ?: prefix(name, "/proc/thread-self/fd/") ?: prefix(name, "/dev/fd/");
	if (used) {
		u32 fd = 0, first = used;
		for (; used < first + 8 && (u8)(name[used] - '0') <= 9; used++)
			fd = fd * 10 + name[used] - '0';
		if (used > first && (name[used] == '/' || !name[used]) && put_descriptor(s, operand, fd, FLAG_BASE)) {
			field->aux = used;
			return 0;
		}
	}
	if ((field->aux = prefix(name, "/proc/self/cwd/")))
		return put_descriptor(s, operand, AT_FDCWD, FLAG_BASE);
	field->aux = prefix(name, "/proc/self/root/");
	put_root(s, operand, FLAG_BASE);
	return 0;
}

// The version of each foreign namespace's mount table that was last sent.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 256);
	__type(key, u32);
	__type(value, u64);
} mounts_sent SEC(".maps");

static __always_inline struct mount *mount_at(struct list_head *link)
{
	return (void *)link - bpf_core_field_offset(struct mount, mnt_child);
}

// visit_mount takes one step of a pre-order walk of the mount tree. The low bit of
// next_mount is set while the walk returns from a subtree.
static long visit_mount(u32 i, struct loop *loop)
{
	struct scratch *s = loop->s;
	struct mount *mount = (void *)((u64)s->next_mount & ~1);

	if (mount == s->next_mount) {
		begin_record(s, ACTION_FOREIGN_MOUNT);
		put_path(s, 0, (u64)&mount->mnt, (u64)BPF_CORE_READ(mount, mnt.mnt_root), 0);
		send_record(s);
		s->header.values[0]++;

		struct list_head *child = BPF_CORE_READ(mount, mnt_mounts.next);
		if (child != &mount->mnt_mounts) {
			s->next_mount = mount_at(child);
			return 0;
		}
	}
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
	struct list_head *sibling = BPF_CORE_READ(mount, mnt_child.next);
	s->next_mount = sibling != &parent->mnt_mounts ? mount_at(sibling) : (void *)((u64)parent | 1);
	return !parent || parent == mount;
}

// send_foreign_mounts is called before a record that holds a name. In a foreign
// mount namespace the name may cross mounts that the reader cannot look up, since
// the namespace may be gone by then. So the namespace's mount table is sent first,
// whenever it has changed.
__noinline int send_foreign_mounts(struct scratch *s)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mnt_namespace *ns = BPF_CORE_READ(task, nsproxy, mnt_ns);
	u32 inum = BPF_CORE_READ(ns, ns.inum);

	if (!s || inum == run_mnt_ns)
		return 0;
	s->header.mnt_ns = inum;
	// A namespace's inode number can be reused, and its change counter starts at
	// 0, so the version includes its address.
	u64 version = BPF_CORE_READ(ns, event) + (u64)ns;
	u64 *sent = bpf_map_lookup_elem(&mounts_sent, &inum);
	if (sent && *sent == version)
		return 0;

	s->header.values[0] = 0;
	s->header.values[1] = version;
	s->next_mount = BPF_CORE_READ(ns, root);
	bpf_loop(2 * MAX_MOUNTS, visit_mount, &(struct loop){s}, 0);
	bpf_map_update_elem(&mounts_sent, &inum, &version, BPF_ANY);
	return 0;
}
