package config

// An Entry names one line of a policy: a key such as files.deny, and one value of
// its list. Value is "" for the key as a whole. A default flag has a key such as run.enforce.
type Entry struct{ Key, Value string }

// Origins says where each line of a policy was written. A stored config has none.
type Origins map[Entry]Position

// Note records where an entry was written. Of a list's repeated value the first
// place counts, and of a key the last, as that is the value which wins.
func (o *Origins) Note(e Entry, at Position) {
	if *o == nil {
		*o = Origins{}
	}
	if _, known := (*o)[e]; !known || e.Value == "" {
		(*o)[e] = at
	}
}
