// SPDX-License-Identifier: (MIT OR GPL-2.0-only)

// Paths, taken from the kernel's own directory entries.

#pragma once

#include "output.h"
#include "read.h"

#define S_IFDIR 0040000
#define FMODE_CREATED 0x100000
#define MAX_MOUNTS 4096

// The inode of the mount namespace in which the run began.
const volatile u32 home_mnt_ns;

static __always_inline struct mount *mount_of(struct vfsmount *mnt)
{
	return (void *)mnt - bpf_core_field_offset(struct mount, mnt);
}

// climb appends one component. With d->mount set it crosses mounts, up to the
// root of their namespace, whatever the task's own root; without, it stops at
// the root of the file system.
static long climb(u32 i, struct loop *loop)
{
	struct draft *d = loop->d;
	struct dentry *dentry = d->dentry;
	struct mount *mount = d->mount;

	if (mount && dentry == d->mount_root) {
		struct mount *parent = READ(mount, mnt_parent);
		if (parent == mount) {
			d->whole = true;
			return 1;
		}
		d->dentry = READ(mount, mnt_mountpoint);
		d->mount = parent;
		d->mount_root = READ(parent, mnt.mnt_root);
		return 0;
	}
	d->dentry = READ(dentry, d_parent);
	if (d->dentry == dentry) {
		d->whole = true;
		return 1;
	}
	void *to = at(d, d->size);
	if (!to || d->size - d->field_at > PATH_MAX + sizeof(struct field))
		return 1;
	long size = bpf_probe_read_kernel_str(to, NAME_MAX + 1, READ(dentry, d_name.name));
	if (size < 0)
		return 1;
	d->size += size;
	return 0;
}

// put_components opens a field with the path of a dentry, and says if it is whole.
// With a mount, d->mount_root must be its root.
static __always_inline bool put_components(struct draft *d, u32 tag, u32 operand, u64 mount, u64 dentry)
{
	if (!open_field(d, tag, operand))
		return false;
	d->mount = (void *)mount;
	d->dentry = (void *)dentry;
	d->whole = false;
	bpf_loop(PATH_MAX, climb, &(struct loop){d}, 0);
	return d->whole;
}

// put_path adds the place of a dentry under a vfsmount.
__noinline int put_path(struct draft *d, u32 operand, u64 mnt, u64 entry, u32 marks)
{
	struct mount *mount = mount_of((void *)mnt);
	struct dentry *dentry = (void *)entry;

	if (!d || !dentry)
		return 0;
	struct mnt_namespace *ns = READ(mount, mnt_ns);
	bool home = READ(ns, ns.inum) == home_mnt_ns;

	// Pipes, sockets and memfds hang from no directory.
	d->mount_root = READ(mount, mnt.mnt_root);
	if (dentry == READ(dentry, d_parent) && dentry != d->mount_root) {
		u64 *to = open_field(d, TAG_PSEUDO, operand);
		if (!to)
			return 0;
		*to = BPF_CORE_READ(dentry, d_inode, i_ino);
		long size = bpf_probe_read_kernel_str(to + 1, NAME_MAX + 1, BPF_CORE_READ(dentry, d_name.name));
		close_field(d, sizeof(*to) + (size > 0 ? size - 1 : 0), BPF_CORE_READ(dentry, d_sb, s_magic));
		return 0;
	}

	if (!put_components(d, TAG_PATH, operand, (u64)mount, entry))
		marks |= MARK_CUT;
	close_field(d, 0, marks);
	if (home)
		return 0;

	// A sandbox can mount a file anywhere. Its origin says which file it is.
	u32 before = d->size;
	if (put_components(d, TAG_ORIGIN, operand, 0, entry))
		close_field(d, 0, BPF_CORE_READ(mount, mnt.mnt_sb, s_dev));
	else
		d->size = before;
	return 0;
}

static __always_inline void put_place(struct draft *d, u32 operand, struct path *path, u32 marks)
{
	put_path(d, operand, (u64)READ(path, mnt), (u64)READ(path, dentry), marks);
}

// put_descriptor adds the file behind a descriptor, and says if there is one.
__noinline int put_descriptor(struct draft *d, u32 operand, int fd, u32 marks)
{
	if (fd == AT_FDCWD) {
		put_place(d, operand, &bpf_get_current_task_btf()->fs->pwd, marks);
		return true;
	}
	struct file *file = file_of(fd);
	if (!file)
		return false;
	struct inode *inode = READ(file, f_inode);
	if ((READ(inode, i_mode) & S_IFMT) == S_IFDIR)
		marks |= MARK_DIR;
	if (READ(file, f_mode) & FMODE_CREATED)
		marks |= MARK_CREATED;
	put_place(d, operand, &file->f_path, marks);
	return true;
}

static __always_inline void put_root(struct draft *d, u32 operand, u32 marks)
{
	put_place(d, operand, &bpf_get_current_task_btf()->fs->root, marks);
}

// put_name adds a string of the caller's, or of the kernel's. One that is longer
// than any path is cut at PATH_MAX.
__noinline int put_name(struct draft *d, u32 operand, u64 name, bool kernel)
{
	if (!d)
		return 0;
	void *to = open_field(d, TAG_NAME, operand);
	if (!to)
		return 0;
	long size = kernel ? bpf_probe_read_kernel_str(to, PATH_MAX + 1, (void *)name) :
			     bpf_probe_read_user_str(to, PATH_MAX + 1, (void *)name);
	if (size < 0)
		((struct field *)to - 1)->tag = TAG_UNREAD;
	close_field(d, size > 0 ? size - 1 : 0, 0);
	return 0;
}

// prefix gives the length of a literal if name starts with it, or 0.
#define prefix(name, literal) (bpf_strncmp(name, sizeof(literal) - 1, literal) ? 0 : sizeof(literal) - 1)

// put_base adds the directory from which the name just added starts. A name
// that goes through one of the caller's links in /proc starts where that leads.
__noinline int put_base(struct draft *d, u32 operand, int dirfd)
{
	if (!d)
		return 0;
	struct field *field = at(d, d->field_at);
	if (!field)
		return 0;
	char *name = (char *)(field + 1);
	if (name[0] != '/')
		return put_descriptor(d, operand, dirfd, MARK_BASE);

	u32 used = prefix(name, "/proc/self/fd/") ?: prefix(name, "/proc/thread-self/fd/") ?: prefix(name, "/dev/fd/");
	if (used) {
		u32 fd = 0, first = used;
		for (; used < first + 8 && (u8)(name[used] - '0') <= 9; used++)
			fd = fd * 10 + name[used] - '0';
		if (used > first && (name[used] == '/' || !name[used]) && put_descriptor(d, operand, fd, MARK_BASE)) {
			field->word = used;
			return 0;
		}
	}
	if ((field->word = prefix(name, "/proc/self/cwd/")))
		return put_descriptor(d, operand, AT_FDCWD, MARK_BASE);
	field->word = prefix(name, "/proc/self/root/");
	put_root(d, operand, MARK_BASE);
	return 0;
}

// The version of each foreign namespace's mounts that was last sent.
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

// visit_mount takes one step through the tree of mounts, parents first. The low
// bit of next_mount says that the walk is on its way back up.
static long visit_mount(u32 i, struct loop *loop)
{
	struct draft *d = loop->d;
	struct mount *mount = (void *)((u64)d->next_mount & ~1);

	if (mount == d->next_mount) {
		begin(d, ACTION_MOUNTED);
		put_path(d, 0, (u64)&mount->mnt, (u64)BPF_CORE_READ(mount, mnt.mnt_root), 0);
		finish(d);
		d->header.values[0]++;

		struct list_head *child = BPF_CORE_READ(mount, mnt_mounts.next);
		if (child != &mount->mnt_mounts) {
			d->next_mount = mount_at(child);
			return 0;
		}
	}
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
	struct list_head *sibling = BPF_CORE_READ(mount, mnt_child.next);
	d->next_mount = sibling != &parent->mnt_mounts ? mount_at(sibling) : (void *)((u64)parent | 1);
	return !parent || parent == mount;
}

// note_mounts precedes a record with a name in it. In a foreign namespace the
// name may lead across mounts that the reader cannot look up, for the sandbox
// may be gone by then; so their table is sent ahead, whenever it has changed.
__noinline int note_mounts(struct draft *d)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mnt_namespace *ns = BPF_CORE_READ(task, nsproxy, mnt_ns);
	u32 inum = BPF_CORE_READ(ns, ns.inum);

	if (!d || inum == home_mnt_ns)
		return 0;
	d->header.mnt_ns = inum;
	// A namespace's number is reused, and its count of changes starts at 0.
	u64 version = BPF_CORE_READ(ns, event) + (u64)ns;
	u64 *sent = bpf_map_lookup_elem(&mounts_sent, &inum);
	if (sent && *sent == version)
		return 0;

	d->header.values[0] = 0;
	d->header.values[1] = version;
	d->next_mount = BPF_CORE_READ(ns, root);
	bpf_loop(2 * MAX_MOUNTS, visit_mount, &(struct loop){d}, 0);
	bpf_map_update_elem(&mounts_sent, &inum, &version, BPF_ANY);
	return 0;
}
