package event

// A Descriptor is a file that was already open when the command started, as after a shell's
// redirection. Whoever started the run opened it, so it is no action of the run.
type Descriptor struct {
	FD     int    `json:"fd"`
	Target string `json:"target"` // a path, pipe:[N] or socket:[N]
	Access string `json:"access"` // read, write or read-write
}
