package gitrepo

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime returns when a file was created. The modification time is only a fallback,
// because git touches an object's file whenever it is asked to store the object again.
func birthTime(path string) (created time.Time, ok bool) {
	var st unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME|unix.STATX_MTIME, &st); err != nil {
		return time.Time{}, false
	}
	if st.Mask&unix.STATX_BTIME == 0 {
		st.Btime = st.Mtime
	}
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec)), true
}
