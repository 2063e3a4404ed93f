package event

// Dropped stands for a prompt that --content kept out of a command line or a stored config.
const Dropped = "[dropped]"
