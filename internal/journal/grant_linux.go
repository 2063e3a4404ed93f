package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Grant creates a protected store, and lets uid read it and nobody else. That takes an
// access control list: if uid owned the store it could change the mode, and its group
// may have other members.
func (s *Store) Grant(uid int) error {
	root := filepath.Dir(s.Dir)
	if _, err := os.Stat(root); err != nil {
		if err := s.mkdir(root); err != nil {
			return fmt.Errorf("create store: %w", err)
		}
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("create store: %w", err)
	}
	// The layout is that of linux/posix_acl_xattr.h.
	type entry struct {
		Tag, Perm uint16
		ID        uint32
	}
	const version, owner, user, group, mask, other, noID = 2, 0x01, 0x02, 0x04, 0x10, 0x20, 1<<32 - 1
	acl, _ := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, []entry{
		{owner, 7, noID}, {user, 5, uint32(uid)}, {group, 0, noID}, {mask, 5, noID}, {other, 0, noID},
	})
	err := unix.Setxattr(s.Dir, "system.posix_acl_access", acl, 0)
	if errors.Is(err, unix.ENOTSUP) {
		return fmt.Errorf("the file system of %s has no access control lists, which a protected store needs: mount it with acl, or use --store", s.Dir)
	}
	if err != nil {
		return fmt.Errorf("let user %d read %s: %w", uid, s.Dir, err)
	}
	return nil
}
