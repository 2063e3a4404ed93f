package tlsfind

import (
	"debug/elf"
	"slices"
)

// An anchor is a string that a TLS library passes to its error reporting function: the end
// of a source file's path, or a function's name. The search of a stripped file starts from
// the code that refers to one.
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
	// maxMatches bounds the symbol names and the error reports that are examined. Real
	// files have a few hundred.
	maxMatches = 4096
	// maxStrings bounds the occurrences of anchors that are examined.
	maxStrings = 32
	// maxPath bounds the length of a source file's path before its anchor.
	maxPath = 256
	// maxFunction is how far back the start of a function is looked for.
	maxFunction = 8 << 10
)

// A function is a function in the file that refers to an anchor, with the reason codes of
// the errors that it reports.
type function struct {
	start   uint64
	anchor  anchor
	reasons []uint32
}

func (fn *function) reports(reasons ...uint32) bool {
	return !slices.ContainsFunc(reasons, func(r uint32) bool { return !slices.Contains(fn.reasons, r) })
}

// byErrorReports recognises TLS functions by the errors that they report. It returns
// probes for a library only if exactly one function matches in each direction, because a
// probe in the wrong place could crash the program.
func (f *file) byErrorReports() []Probe {
	functions := f.referringFunctions(f.anchorStrings())
	uniqueMatch := func(a anchor, matches func(*function) bool) (found *function) {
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
		return uniqueMatch(a, func(fn *function) bool { return fn.reports(reasons...) })
	}
	var probes []Probe
	addPair := func(out Func, writer *function, in Func, reader *function) bool {
		if writer == nil || reader == nil {
			return false
		}
		probes = slices.Concat(probes, f.probeAt(out, writer.start), f.probeAt(in, reader.start))
		return true
	}

	addPair(WriteEx, reporting(openSSLWrite), ReadEx, reporting(openSSLRead))

	// SSL_read reports one error of its own, and leaves the work to ssl_read_impl.
	if impl := uniqueMatch(boringSSL, func(fn *function) bool {
		return fn.reports(uninitialized, handshakeFailure) && !fn.reports(badLength)
	}); impl != nil {
		addPair(Write, reporting(boringSSL, uninitialized, handshakeFailure, badLength),
			Read, uniqueMatch(boringSSL, func(fn *function) bool {
				return slices.Equal(fn.reasons, []uint32{shouldNotHaveBeenCalled}) && f.callsEarly(fn, impl)
			}))
	}

	// rustls has no C interface, but it encrypts and decrypts every record with aws-lc.
	if addPair(Seal, reporting(awsLC, tooLarge, outputAliasesIn), Open, reporting(awsLC, badDecrypt)) {
		if fn := reporting(awsLC, invalidOperation, outputAliasesIn); fn != nil {
			probes = append(probes, f.probeAt(SealScatter, fn.start)...)
		}
	}
	return probes
}

// callsEarly reports whether caller calls callee within its first 256 bytes.
func (f *file) callsEarly(caller, callee *function) bool {
	return slices.ContainsFunc(f.arch.callsTo(callee.start, f.readVirtual(caller.start, 256), caller.start), func(site uint64) bool {
		start, ok := f.functionStart(site)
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
			continue // writable segments hold no string constants, and Bun's holds hundreds of megabytes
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

// referringFunctions returns the functions that load the address of one of the strings.
func (f *file) referringFunctions(strings map[uint64]anchor) []*function {
	if len(strings) == 0 {
		return nil
	}
	var (
		functions []*function
		wanted    = newAnchorIndex(strings)
		sites     int
	)
	for _, s := range f.loads {
		if !executable(s) {
			continue
		}
		for offset, code := range f.windows(s.Off, s.Filesz) {
			for site, a := range f.arch.references(code, s.Vaddr+offset-s.Off, wanted) {
				if sites++; sites > maxMatches {
					return nil
				}
				start, ok := f.functionStart(site)
				if !ok {
					continue
				}
				i := slices.IndexFunc(functions, func(fn *function) bool { return fn.start == start && fn.anchor == a })
				if i < 0 {
					i, functions = len(functions), append(functions, &function{start: start, anchor: a})
				}
				fn := functions[i]
				fn.reasons = append(fn.reasons, f.arch.reasons(f, site)...)
				slices.Sort(fn.reasons)
				fn.reasons = slices.Compact(fn.reasons)
			}
		}
	}
	return functions
}

// functionStart returns the start of the function that contains the instruction at site.
// It falls back on finding a prologue, as Bun has almost no unwind tables but keeps frame
// pointers.
func (f *file) functionStart(site uint64) (start uint64, ok bool) {
	if start, ok := f.startFromUnwindTable(site); ok {
		return start, true
	}
	for _, s := range f.loads {
		if within := site - s.Vaddr; within < s.Filesz {
			n := min(within, maxFunction)
			return f.arch.lastPrologue(f.readVirtual(site-n, n), site-n)
		}
	}
	return 0, false
}
