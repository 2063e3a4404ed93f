package event

// ChangedPaths returns the paths that e alters, or tries to. Many programs write a file by
// renaming another over it, so Op and Target alone do not tell.
func (e *Event) ChangedPaths() []string {
	switch {
	case !e.ChangesFile():
		return nil
	case e.Op == Rename:
		return []string{e.Target, e.Dest}
	case e.Op == Link || e.Op == Symlink:
		return []string{e.Dest}
	}
	return []string{e.Target}
}
