package event

import (
	"encoding/json"
	"strings"
	"time"
)

// Parse reads one event from a line of JSON, as encoding/json would, and drops
// any attribution that the line has. The event's
// strings may share one copy of the line, so clone those that are kept for long.
func Parse(line []byte) (*Event, error) {
	// A longer line is a conversation's, and not worth a copy that would be thrown away.
	const longestPlain = 16 << 10
	plain := Attributed{Event: new(Event)}
	e := plain.Event
	if len(line) <= longestPlain && plain.parsePlain(string(line)) {
		return e, nil
	}
	*e = Event{}
	if err := json.Unmarshal(line, e); err != nil {
		return nil, err
	}
	return e, nil
}

// parsePlain is the fast path. It reads a line that has only numbers, booleans and
// strings without escapes, as AppendJSON writes them, and reports whether it could.
func (e *Attributed) parsePlain(line string) bool {
	rest, ok := strings.CutPrefix(line, "{")
	for ok {
		f := fieldAt(rest)
		if f == nil {
			return false
		}
		if rest, ok = e.setPlain(f, rest[len(f.key):]); !ok || rest == "}" {
			return ok
		}
		rest, ok = strings.CutPrefix(rest, ",")
	}
	return false
}

// fieldsByHash finds a key's few candidates from its first letters.
var fieldsByHash = func() (table [256][]*Field) {
	for i, f := range Fields {
		table[hashKey(f.key)] = append(table[hashKey(f.key)], &Fields[i])
	}
	return table
}()

func hashKey(s string) byte { return s[1]*31 + s[2]*7 + s[3] }

// fieldAt returns the field whose key starts s, or nil.
func fieldAt(s string) *Field {
	if len(s) < len(`"op":`) {
		return nil
	}
	for _, f := range fieldsByHash[hashKey(s)] {
		if strings.HasPrefix(s, f.key) {
			return f
		}
	}
	return nil
}

// setPlain sets f to the value at the start of s.
func (e *Attributed) setPlain(f *Field, s string) (rest string, ok bool) {
	switch f.layout {
	case stringLayout:
		*fieldPointer[string](e, f), rest, ok = cutText(s)
	case stringsLayout:
		*fieldPointer[[]string](e, f), rest, ok = cutTexts(s)
	case intLayout:
		*fieldPointer[int](e, f), rest, ok = cutNumber[int](s)
	case int64Layout:
		*fieldPointer[int64](e, f), rest, ok = cutNumber[int64](s)
	case intPointerLayout:
		n := new(int)
		*n, rest, ok = cutNumber[int](s)
		*fieldPointer[*int](e, f) = n
	case boolLayout:
		*fieldPointer[bool](e, f) = true
		rest, ok = strings.CutPrefix(s, "true")
	case timeLayout:
		s, rest, ok = cutText(s)
		wall, err := time.Parse(time.RFC3339, s)
		*fieldPointer[Time](e, f), ok = At(wall), ok && err == nil
	}
	return rest, ok
}

func cutText(s string) (text, rest string, ok bool) {
	if s == "" || s[0] != '"' {
		return "", "", false
	}
	end := 1 + plainPrefix(s[1:])
	if end == len(s) || s[end] != '"' {
		return "", "", false
	}
	return s[1:end], s[end+1:], true
}

func cutTexts(s string) (list []string, rest string, ok bool) {
	for rest, ok = strings.CutPrefix(s, "["); ok; rest, ok = strings.CutPrefix(rest, ",") {
		if s, rest, ok = cutText(rest); !ok {
			break
		}
		if list = append(list, s); strings.HasPrefix(rest, "]") {
			return list, rest[1:], true
		}
	}
	return nil, "", false
}

// cutNumber reads a natural number. One that overflows is too long, or becomes negative.
func cutNumber[N int | int64](s string) (n N, rest string, ok bool) {
	const maxDigits = 19 // as many as a time in nanoseconds has
	end := 0
	for ; end < len(s) && s[end]-'0' <= 9; end++ {
		n = n*10 + N(s[end]-'0')
	}
	return n, s[end:], end == 1 || end > 1 && end <= maxDigits && s[0] != '0' && n > 0
}
