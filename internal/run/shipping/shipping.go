//go:build linux

// Package shipping runs the daemon's shipper without privileges. Shipping a run to a
// fleet parses its journal and evaluates its user's rules, and root must do neither.
//
// The daemon runs a Supervisor, which starts the shipper under an account that nothing
// else uses, and restarts it when it exits or hangs. That account has no access to any
// store or to the fleet's credentials. The shipper uses a Client to get what it needs
// from the daemon:
//
//   - Its settings, with the credentials, arrive on standard input.
//   - For each protected store it gets a descriptor of the directory of runs. Through
//     that it can read journals, but it can write nothing, and cannot reach the signing
//     key in the directory above.
//   - It asks the daemon to save each checkpoint, and reports its counters.
//
// The daemon treats the shipper's requests as hostile.
package shipping

import (
	"tattle/internal/run/checkpoint"
	"tattle/internal/sys/reexec"
)

// A Service is a shipper that is ready to be started.
type Service struct {
	Helper   reexec.Helper // calls Connect first
	Settings []byte        // JSON for Connect to decode; holds the credentials
	Database string        // its URL, for the log
}

// Counters measures a shipper's work.
type Counters struct {
	Events    int64 // confirmed by the server
	Runs      int64 // confirmed to their end
	Waiting   int64 // runs that are not, live ones among them
	Failures  int64 // of requests, of reading a run, and of the shipper's process
	Confirmed int64 // the Unix time of the latest confirmed batch
}

// The shipper has a SOCK_SEQPACKET socket to the daemon as descriptor socketFD. Each
// packet is one request or response, as JSON.
const (
	socketFD      = 3
	maxPacketSize = 16 << 10
)

// A request has one of its fields set.
type request struct {
	// ListStores is answered by a response with More for each store, and then by one without.
	ListStores bool `json:",omitempty"`
	// Save is answered by one response.
	Save *saveRequest `json:",omitempty"`
	// Counters has no response. It counts from the start of the shipper's process.
	Counters *Counters `json:",omitempty"`
}

type saveRequest struct {
	UID        int // whose store holds the run
	Run        string
	Checkpoint checkpoint.Checkpoint
}

type response struct {
	Error string `json:",omitempty"`

	// A response with More describes a store. Unless it has an Error, it carries a
	// descriptor of the store's directory of runs.
	More     bool `json:",omitempty"`
	UID      int  `json:",omitempty"`
	RootOnly bool `json:",omitempty"` // see journal.Store.RootOnly
}
