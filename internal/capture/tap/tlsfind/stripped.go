package tlsfind

import (
	"debug/elf"
	"slices"
)

// An anchor is a string that a library passes along when it reports an error:
// the end of a source file's path, or a function's name.
type anchor string

const (
	boringSSL    anchor = "ssl/ssl_lib.cc"
	awsLC        anchor = "cipher/aead.c"
	openSSLWrite anchor = "ssl_write_internal"
	openSSLRead  anchor = "ssl_read_internal"
)

var anchors = []anchor{boringSSL, awsLC, openSSLWrite, openSSLRead}

func (a anchor) isPath() bool { return a == boringSSL || a == awsLC }

// Reason codes are part of the libraries' public headers, so they do not change.
const (
	shouldNotHaveBeenCalled = 66  // ERR_R_SHOULD_NOT_HAVE_BEEN_CALLED
	badLength               = 111 // SSL_R_BAD_LENGTH
	handshakeFailure        = 215 // SSL_R_SSL_HANDSHAKE_FAILURE
	uninitialized           = 226 // SSL_R_UNINITIALIZED

	badDecrypt       = 101 // CIPHER_R_BAD_DECRYPT
	invalidOperation = 112 // CIPHER_R_INVALID_OPERATION
	outputAliasesIn  = 115 // CIPHER_R_OUTPUT_ALIASES_INPUT
	tooLarge         = 117 // CIPHER_R_TOO_LARGE
)

const (
	// maxMatches bounds the strings and the error sites that are followed up.
	// Real files have a few hundred.
	maxMatches = 4096
	maxStrings = 32
	maxPath    = 256
	// maxFunction is how far back the start of a function is looked for.
	maxFunction = 8 << 10
)

// A function is one that reports errors.
type function struct {
	start   uint64
	anchor  anchor
	reasons []uint32
}

func (fn *function) reports(reasons ...uint32) bool {
	return !slices.ContainsFunc(reasons, func(r uint32) bool { return !slices.Contains(fn.reasons, r) })
}

// byStructure recognises functions by the errors that they report. A library is
// hooked only if both directions match exactly one function each, as a probe in
// the wrong place could harm the program.
func (f *file) byStructure() []Hook {
	functions := f.reporters(f.anchorStrings())
	only := func(a anchor, matches func(*function) bool) (found *function) {
		for _, fn := range functions {
			if fn.anchor == a && matches(fn) {
				if found != nil {
					return nil
				}
				found = fn
			}
		}
		return found
	}
	reporting := func(a anchor, reasons ...uint32) *function {
		return only(a, func(fn *function) bool { return fn.reports(reasons...) })
	}
	var hooks []Hook
	pair := func(out Func, writer *function, in Func, reader *function) bool {
		if writer == nil || reader == nil {
			return false
		}
		hooks = slices.Concat(hooks, f.hook(out, writer.start), f.hook(in, reader.start))
		return true
	}

	pair(WriteEx, reporting(openSSLWrite), ReadEx, reporting(openSSLRead))

	// SSL_read reports one error of its own, and leaves the work to ssl_read_impl.
	if impl := only(boringSSL, func(fn *function) bool {
		return fn.reports(uninitialized, handshakeFailure) && !fn.reports(badLength)
	}); impl != nil {
		pair(Write, reporting(boringSSL, uninitialized, handshakeFailure, badLength),
			Read, only(boringSSL, func(fn *function) bool {
				return slices.Equal(fn.reasons, []uint32{shouldNotHaveBeenCalled}) && f.callsEarly(fn, impl)
			}))
	}

	// rustls has no C interface, but every record passes through its cipher.
	if pair(Seal, reporting(awsLC, tooLarge, outputAliasesIn), Open, reporting(awsLC, badDecrypt)) {
		if fn := reporting(awsLC, invalidOperation, outputAliasesIn); fn != nil {
			hooks = append(hooks, f.hook(SealScatter, fn.start)...)
		}
	}
	return hooks
}

// callsEarly says whether one function calls another among its first instructions.
func (f *file) callsEarly(caller, callee *function) bool {
	return slices.ContainsFunc(f.machine.callsTo(callee.start, f.at(caller.start, 256), caller.start), func(site uint64) bool {
		start, ok := f.startOf(site)
		return ok && start == caller.start
	})
}

// anchorStrings returns the addresses at which a string that ends in an anchor
// may start. Nothing marks the start of a path, so every printable byte before
// the anchor is a candidate.
func (f *file) anchorStrings() map[uint64]anchor {
	found, strings := map[uint64]anchor{}, 0
	for _, s := range f.loads {
		if elf.ProgFlag(s.Flags)&elf.PF_W != 0 {
			continue // no constants here, but Bun's bundle of hundreds of megabytes
		}
		for offset, data := range f.windows(s.Off, s.Filesz) {
			for _, a := range anchors {
				for i := range occurrences(data, []byte(a+"\x00")) {
					if strings++; strings > maxStrings {
						return found
					}
					at := offset + uint64(i)
					address := s.Vaddr + at - s.Off
					found[address] = a
					for _, b := range slices.Backward(f.read(at-min(at, maxPath), min(at, maxPath))) {
						if b < ' ' || b > '~' || !a.isPath() {
							break
						}
						address--
						found[address] = a
					}
				}
			}
		}
	}
	return found
}

// reporters returns the functions that load the address of one of the strings.
func (f *file) reporters(strings map[uint64]anchor) []*function {
	if len(strings) == 0 {
		return nil
	}
	var (
		functions []*function
		wanted    = newTargets(strings)
		sites     int
	)
	for _, s := range f.loads {
		if !executable(s) {
			continue
		}
		for offset, code := range f.windows(s.Off, s.Filesz) {
			for site, a := range f.machine.references(code, s.Vaddr+offset-s.Off, wanted) {
				if sites++; sites > maxMatches {
					return nil
				}
				start, ok := f.startOf(site)
				if !ok {
					continue
				}
				i := slices.IndexFunc(functions, func(fn *function) bool { return fn.start == start && fn.anchor == a })
				if i < 0 {
					i, functions = len(functions), append(functions, &function{start: start, anchor: a})
				}
				fn := functions[i]
				fn.reasons = append(fn.reasons, f.machine.reasons(f, site)...)
				slices.Sort(fn.reasons)
				fn.reasons = slices.Compact(fn.reasons)
			}
		}
	}
	return functions
}

// startOf returns the start of the function around an instruction. Bun has almost
// no unwinding tables, but keeps frame pointers.
func (f *file) startOf(site uint64) (start uint64, ok bool) {
	if start, ok := f.unwoundStart(site); ok {
		return start, true
	}
	for _, s := range f.loads {
		if within := site - s.Vaddr; within < s.Filesz {
			n := min(within, maxFunction)
			return f.machine.lastPrologue(f.at(site-n, n), site-n)
		}
	}
	return 0, false
}
