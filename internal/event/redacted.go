package event

// A Redacted is an Event whose secrets have been removed. A journal accepts
// nothing else, so code that forgets to redact an event does not compile.
type Redacted struct{ event *Event }

// AssertRedacted declares that e holds no secrets. Use redact.Redactor instead:
// the linter allows this call only there, in tests, and for events that another
// recorder has already redacted.
func AssertRedacted(e *Event) Redacted { return Redacted{e} }

// Event returns the event itself.
func (r Redacted) Event() *Event { return r.event }
