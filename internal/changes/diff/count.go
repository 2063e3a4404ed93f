package diff

// Count returns how many lines a diff from before to after adds and removes.
func Count(before, after string) (added, removed int) {
	for _, e := range compare(splitLines(before), splitLines(after)) {
		added, removed = added+e.ReplEnd-e.ReplStart, removed+e.End-e.Start
	}
	return added, removed
}
