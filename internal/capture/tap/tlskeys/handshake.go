package tlskeys

import (
	"crypto/tls"
	"strings"

	"golang.org/x/crypto/cryptobyte"
)

// A handshake holds what decryption needs from the two hello messages, which are not
// encrypted.
type handshake struct {
	clientRandom []byte
	suite        uint16 // 0 until the ServerHello
}

// read takes a handshake record, and ignores all but the first hello of each side.
func (h *handshake) read(r Record) {
	const clientHello, serverHello, lengthAndVersion, randomSize = 1, 2, 3 + 2, 32
	var kind uint8
	var random []byte
	var sessionID cryptobyte.String
	message := cryptobyte.String(r.Body())
	switch {
	case !message.ReadUint8(&kind) || !message.Skip(lengthAndVersion) || !message.ReadBytes(&random, randomSize):
	case kind == clientHello && h.clientRandom == nil:
		h.clientRandom = append(h.clientRandom, random...)
	case kind == serverHello && h.suite == 0 && message.ReadUint8LengthPrefixed(&sessionID):
		message.ReadUint16(&h.suite)
	}
}

func (h *handshake) isTLS13() bool { return h.suite>>8 == tls.TLS_AES_128_GCM_SHA256>>8 }

func (h *handshake) isGCM() bool {
	// crypto/tls has no names for the suites with finite-field Diffie-Hellman.
	const dheAES128, dheAES256 = 0x009e, 0x009f
	return strings.Contains(tls.CipherSuiteName(h.suite), "_GCM_") || h.suite == dheAES128 || h.suite == dheAES256
}

// isSupported reports whether a key for the cipher suite can be found.
func (h *handshake) isSupported() bool {
	return h.isGCM() || h.suite == tls.TLS_CHACHA20_POLY1305_SHA256
}

// secretSize returns the size of a traffic secret in TLS 1.3, which is that of the suite's hash.
func (h *handshake) secretSize() int {
	if h.suite == tls.TLS_AES_256_GCM_SHA384 {
		return 48
	}
	return 32
}
