package event

// A Secret identifies a value that was redacted from an event.
type Secret struct {
	Type        string `json:"type"`
	Fingerprint string `json:"fingerprint"`
	In          string `json:"in,omitempty"` // the event's field, or a Payload's Part
}

// FileSecret is the Type of a Secret that has no known format, and that the recorder
// learned from a credential file or a .env that was there before the run.
const FileSecret = "file-secret"

// PlaceholderStart starts the text that stands for a secret.
const PlaceholderStart = "[secret:"

// Placeholder returns the text that stands for s in a redacted event.
func (s Secret) Placeholder() string { return PlaceholderStart + s.Type + ":" + s.Fingerprint + "]" }
