package event

const snapshotReason = "the run was still live when it was exported"

// SnapshotGap returns the event that ends an export of a live run, which was taken at that time.
func SnapshotGap(seq int64, at Time) *Event {
	return &Event{
		Seq: seq, Time: at, Kind: Gap, Op: Cut, Target: "the rest of the run",
		Reason: snapshotReason, Remedy: "export it again when it has ended",
	}
}

// IsSnapshotGap reports whether e came from SnapshotGap.
func (e *Event) IsSnapshotGap() bool {
	return e.Kind == Gap && e.Op == Cut && e.Reason == snapshotReason
}
