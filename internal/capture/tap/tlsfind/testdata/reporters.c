// Functions that report errors as the real TLS libraries do. The search must find those
// named want_*, and none of the others. This file is compiled, never run.

#define KEEP __attribute__((noinline, visibility("hidden")))

volatile long sink;

__attribute__((nomerge)) KEEP void put_error(int library, int unused, int reason, const char *file, int line) { sink = library + unused + reason + (long)file + line; }
KEEP void set_debug(const char *file, int line, const char *function) { sink = (long)file + line + (long)function; }

#define FAIL_IF(n, reason, file) if (sink == n) { put_error(16, 0, reason, file, __LINE__); return -1; }
#define SSL(n, reason) FAIL_IF(n, reason, "../../vendor/boringssl/ssl/ssl_lib.cc")
#define AEAD(n, reason) FAIL_IF(n, reason, "/aws-lc/crypto/fipsmodule/cipher/aead.c")

KEEP int handshake(void) { SSL(1, 226) return 0; }
KEEP int read_impl(void) { SSL(1, 226) SSL(2, 215) return 0; }
KEEP int key_update(void) { SSL(1, 66) return 0; }
KEEP int want_read(void) { if (read_impl()) return 0; SSL(1, 66) return 0; }
KEEP int want_write(void) { SSL(1, 66) SSL(2, 226) SSL(3, 215) SSL(4, 111) return 0; }
#ifdef AMBIGUOUS
KEEP int twin_of_write(void) { SSL(5, 226) SSL(6, 215) SSL(7, 111) return 0; }
#endif

KEEP int want_seal(void) { AEAD(1, 117) AEAD(2, 103) AEAD(3, 115) return 0; }
KEEP int want_seal_scatter(void) { AEAD(1, 115) AEAD(2, 112) return 0; }
KEEP int want_open(void) { AEAD(1, 115) AEAD(2, 101) AEAD(3, 103) return 0; }
KEEP int open_gather(void) { AEAD(1, 115) AEAD(2, 104) return 0; }

KEEP int want_write_ex(void) { set_debug("ssl/ssl_lib.c", __LINE__, "ssl_write_internal"); return sink; }
KEEP int want_read_ex(void) { set_debug("ssl/ssl_lib.c", __LINE__, "ssl_read_internal"); return sink; }

void _start(void) {}
