// Package secretfile learns a run's secrets from the credential files that the run opens,
// so that they are redacted wherever they turn up later, whatever they are called.
//
// An [Inspector] sees each event before it is written. For an open of a file that the
// catalog names, it reads the file with the user's rights (read_linux.go), splits the text
// into values without knowing its format (lex.go, values.go), keeps those that look like
// secrets (classify.go), and gives them to the redactor. Nothing else of the file is kept.
//
// The file is said to hold no secret only if each value is known to be a setting
// (settings.go). If the run itself wrote the file, fewer values are taken (payload.go), so
// that an agent cannot have its own actions redacted.
package secretfile
