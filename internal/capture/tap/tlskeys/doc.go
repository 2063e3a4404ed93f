// Package tlskeys is the key tap. It decrypts a copy of a client's TLS connection with the
// session keys that it finds in the client's memory. The connection itself is not touched,
// so the client needs no proxy, certificate or variable, and may use any TLS library.
//
// A Conn is fed the bytes of both directions. When it meets a record that it cannot
// decrypt, Conn.Sample returns that record. A Searcher then looks through the client's
// memory for anything shaped like a key (candidates.go), and tries each on the sample.
// The record's authentication tag proves a key right. Keys never leave this process.
//
// The caller must keep the client from closing the connection during the first search:
// the ptrace sensor keeps it stopped, and the eBPF tap holds its request back.
package tlskeys
