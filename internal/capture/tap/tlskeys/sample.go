package tlskeys

// A Sample is a record for which a Conn has no key. It is immutable, so it can be passed to
// another goroutine.
type Sample struct {
	handshake
	record encryptedRecord
	// earlier is how many of the records just before it may have the same key.
	earlier uint64
}

// try returns a decrypter for the sample if c is its key, and otherwise nil.
func (s *Sample) try(c candidate) decrypter {
	if !c.isSecret {
		return s.check(gcmDecrypter(c.value, s.isTLS13()))
	}
	keys := deriveTrafficKeys(s.suite, c.value)
	for sequence := range s.earlier + 1 {
		if d := s.check(keys.decrypter(s.record.index - sequence)); d != nil {
			return d
		}
	}
	return nil
}

func (s *Sample) check(d decrypter) decrypter {
	if _, ok := d(s.record); ok {
		return d
	}
	return nil
}

// A pass is one search through a process's memory.
type pass struct {
	recognize recognizer
	isSecret  bool
}

// passes returns the searches that can find the sample's key, the quickest first. Traffic
// secrets are for ChaCha20, whose key has no shape, and for processors without AES
// instructions, where each library expands a key in its own way.
func (s *Sample) passes() (passes []pass) {
	if s.isGCM() {
		passes = append(passes, pass{recognize: aesKeys})
	}
	if size := s.secretSize(); s.isTLS13() {
		passes = append(passes, pass{secretsNear(s.clientRandom, size), true}, pass{alignedSecrets(size), true})
	}
	return passes
}

// Keys is the result of a search: the sample's key and the candidates around it, which
// usually include the key of the other direction. It is empty if the search failed.
type Keys struct {
	candidates []candidate
	err        *Error
}
