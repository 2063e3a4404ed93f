package summary

// shortIDLength is the number of characters in a call's short id.
const shortIDLength = 6

// ShortCallIDs returns, by id, the short form of each call's id that --call accepts. That is
// its end, since vendors' ids begin alike. An id stays whole if it is short, or if another
// begins or ends with the same characters.
func (sum *Run) ShortCallIDs() map[string]string {
	uses, short := map[string]int{}, make(map[string]string, len(sum.Calls))
	for _, c := range sum.Calls {
		short[c.ID] = c.ID
		if id := []rune(c.ID); len(id) >= shortIDLength {
			start, end := string(id[:shortIDLength]), string(id[len(id)-shortIDLength:])
			uses[start]++
			if uses[end]++; len(id) > shortIDLength+2 {
				short[c.ID] = end
			}
		}
	}
	for id, end := range short {
		if uses[end] != 1 {
			short[id] = id
		}
	}
	return short
}

// CallNamed returns the one call that has ref as its id or as its short id, or nil.
func (sum *Run) CallNamed(ref string) *Call {
	for id, short := range sum.ShortCallIDs() {
		if ref == id || ref == short {
			return sum.Call(id)
		}
	}
	return nil
}
