package journal

// Snapshot is the state of an export of a live run. It shows in the run's last event, so a
// summary has this state and Run.State never does.
const Snapshot State = "snapshot"
