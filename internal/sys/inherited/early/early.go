// Package early sets inherited.AtStart, from code that runs before Go's runtime starts.
// Nothing later can tell the runtime's /dev/null from one that a parent passed.
//
// With cgo that code is a C constructor. Without, it is assembly in the runtime's
// _cgo_init hook, which is otherwise unused. Only a main package should import early,
// because its C code makes every binary that has it slower to link.
package early
