package event

// LeftRunning is the Reason of the gap for a process that outlived the recording.
const LeftRunning = "it was still running when the recording ended"
