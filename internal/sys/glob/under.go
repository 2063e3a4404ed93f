package glob

import "strings"

// Under returns path relative to dir, if path is dir or lies below it. rel has no
// leading slash, and is "" for dir itself.
//
// It compares text and does not touch the file system, so both paths must be clean,
// except that dir may end in a slash. Every absolute path is under "/". Nothing is
// under "", which stands for a directory that is not known.
func Under(dir, path string) (rel string, ok bool) {
	if dir == "" || path == "" {
		return "", false
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	switch {
	case !ok || rest != "" && rest[0] != '/':
		return "", false
	case rest == "":
		return "", true
	}
	return rest[1:], true
}

// Within reports whether path is dir or lies below it, by the rules of [Under].
func Within(path, dir string) bool {
	_, ok := Under(dir, path)
	return ok
}
