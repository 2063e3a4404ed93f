package event

// FileSecret is the Type of a Secret that has no known format, and that the recorder
// learned from a credential file or a .env that was there before the run.
const FileSecret = "file-secret"
