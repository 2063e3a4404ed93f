package tlskeys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"slices"

	"golang.org/x/crypto/chacha20poly1305"
)

// An encryptedRecord is a record of application data, with its place in its direction.
type encryptedRecord struct {
	Record
	// index counts the records since ChangeCipherSpec. In TLS 1.2 it is the sequence
	// number. In TLS 1.3 the sequence number starts again with each key.
	index  uint64
	number int // identifies it in its connection, from 1
}

// A decrypter decrypts the records of one direction. ok is false for a record that was
// encrypted with another key.
type decrypter func(r encryptedRecord) (plaintext []byte, ok bool)

// gcmDecrypter returns the decrypter for an AES key of 16 or 32 bytes.
func gcmDecrypter(key []byte, isTLS13 bool) decrypter {
	block, _ := aes.NewCipher(key) // the size is valid
	gcm, _ := cipher.NewGCM(block)
	return func(r encryptedRecord) ([]byte, bool) {
		sealed, additional := r.Body(), []byte(r.Record[:headerSize])
		if !isTLS13 { // RFC 5288, section 3
			const explicitNonceSize = 8
			sealed = sealed[min(explicitNonceSize, len(sealed)):]
			additional = append(binary.BigEndian.AppendUint64(nil, r.index), r.Record[:3]...)
			additional = binary.BigEndian.AppendUint16(additional, uint16(len(sealed)-tagSize))
		}
		nonce, ok := recoverNonce(block, gcm, sealed, additional)
		if !ok {
			return nil, false
		}
		plaintext, err := gcm.Open(nil, nonce, sealed, additional)
		return plaintext, err == nil
	}
}

// recoverNonce works out the nonce of a message from the key, so that the IV, which has
// no shape to search for, is not needed.
//
// GCM's tag is GHASH(ciphertext) xor AES(nonce, 1). GHASH does not depend on the nonce, so
// it can be had from the tag of the same ciphertext under any other nonce. With a wrong
// key, the recovered block ends in that 32-bit 1 only by chance.
func recoverNonce(block cipher.Block, gcm cipher.AEAD, sealed, additional []byte) (nonce []byte, ok bool) {
	if len(sealed) < tagSize {
		return nil, false
	}
	ciphertext, tag := sealed[:len(sealed)-tagSize], sealed[len(sealed)-tagSize:]
	counter := make([]byte, aes.BlockSize)
	counter[aes.BlockSize-1] = 1
	nonce = counter[:gcm.NonceSize()]
	// In counter mode, encrypting twice gives the input back.
	twice := gcm.Seal(nil, nonce, ciphertext, nil)
	twice = gcm.Seal(twice[:0], nonce, twice[:len(ciphertext)], additional)
	block.Encrypt(counter, counter)
	subtle.XORBytes(counter, counter, twice[len(ciphertext):])
	subtle.XORBytes(counter, counter, tag)
	block.Decrypt(counter, counter)
	return nonce, binary.BigEndian.Uint32(counter[len(nonce):]) == 1
}

// trafficKeys are what TLS 1.3 derives from a traffic secret (RFC 8446, section 7.3).
type trafficKeys struct {
	aead cipher.AEAD
	iv   []byte
}

func deriveTrafficKeys(suite uint16, secret []byte) trafficKeys {
	hash, keySize := sha256.New, 32
	switch suite {
	case tls.TLS_AES_256_GCM_SHA384:
		hash = sha512.New384
	case tls.TLS_AES_128_GCM_SHA256:
		keySize = 16
	}
	// None of these calls can fail, since the sizes are valid.
	expand := func(label string, size int) []byte {
		derived, _ := hkdf.Expand(hash, secret, string([]byte{0, byte(size), byte(len(label))})+label+"\x00", size)
		return derived
	}
	key, keys := expand("tls13 key", keySize), trafficKeys{iv: expand("tls13 iv", 12)}
	if suite == tls.TLS_CHACHA20_POLY1305_SHA256 {
		keys.aead, _ = chacha20poly1305.New(key)
	} else {
		block, _ := aes.NewCipher(key)
		keys.aead, _ = cipher.NewGCM(block)
	}
	return keys
}

// decrypter returns the decrypter for keys that came into use at the record with index first.
func (k trafficKeys) decrypter(first uint64) decrypter {
	return func(r encryptedRecord) ([]byte, bool) {
		nonce := slices.Clone(k.iv)
		subtle.XORBytes(nonce[4:], nonce[4:], binary.BigEndian.AppendUint64(nil, r.index-first))
		plaintext, err := k.aead.Open(nil, nonce, r.Body(), r.Record[:headerSize])
		return plaintext, err == nil
	}
}
