package journal

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"tattle/internal/sys/textfile"
)

// SecretKey returns the key for fingerprinting the secrets in this store's runs.
func (s *Store) SecretKey() ([]byte, error) {
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	return hkdf.Key(sha256.New, key.Seed(), nil, "tattle secret fingerprints", 32)
}

// SecretKey returns the SecretKey of the run's store, if this user owns that store.
func (r *Run) SecretKey() ([]byte, error) {
	if r.store == nil || r.store.owner() != os.Geteuid() {
		return nil, fs.ErrPermission
	}
	return r.store.SecretKey()
}

// key returns the store's signing key, and creates the store if necessary.
func (s *Store) key() (ed25519.PrivateKey, error) {
	key, err := s.loadKey(func() ed25519.PrivateKey {
		_, key, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
		return key
	})
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", s.Dir, err)
	}
	return key, nil
}

// loadKey returns the store's signing key. A store that has none gets the one from newKey.
func (s *Store) loadKey(newKey func() ed25519.PrivateKey) (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := s.mkdir(s.RunsDir()); err != nil {
		return nil, err
	}
	der, err := s.loadOrCreatePEM(keyFile, "PRIVATE KEY", 0o600, func() ([]byte, error) { return x509.MarshalPKCS8PrivateKey(newKey()) })
	if err != nil {
		return nil, err
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(der)
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("%s holds no Ed25519 key", keyFile)
	}
	return key, s.trust(key)
}

// trusts reports whether readers accept a seal by key in this store.
func (s *Store) trusts(key ed25519.PrivateKey) bool {
	return slices.Contains(s.fingerprints(), Fingerprint(key.Public().(ed25519.PublicKey)))
}

// trust adds the public half of key to publicKeyFile. The keys that are there stay, since
// they have sealed earlier runs.
func (s *Store) trust(key ed25519.PrivateKey) error {
	if s.trusts(key) {
		return nil
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return err
	}
	const kind = "PUBLIC KEY"
	_, err = s.loadOrCreatePEM(publicKeyFile, kind, 0o644, func() ([]byte, error) { return der, nil })
	if s.trusts(key) || err != nil && !errors.Is(err, errNotPEM) {
		return err
	}
	return appendFile(filepath.Join(s.Dir, publicKeyFile), append([]byte{'\n'}, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...))
}

// loadOrCreatePEM reads a PEM file, creating it first if it is missing. Of several
// recorders that race, one wins and all read its file.
func (s *Store) loadOrCreatePEM(name, kind string, mode fs.FileMode, generate func() ([]byte, error)) ([]byte, error) {
	path := filepath.Join(s.Dir, name)
	if der, err := readPEM(path); !errors.Is(err, fs.ErrNotExist) {
		return der, err
	}
	der, err := generate()
	if err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(s.Dir, "."+name)
	if err != nil {
		return nil, err
	}
	defer os.Remove(f.Name())
	if !s.system {
		mode &= 0o700
	}
	if err := errors.Join(pem.Encode(f, &pem.Block{Type: kind, Bytes: der}), f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(f.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		// Some file systems have no hard links.
		if err := os.Rename(f.Name(), path); err != nil {
			return nil, err
		}
	}
	return readPEM(path)
}

var errNotPEM = errors.New("is not a PEM file")

func readKeyFile(path string) ([]byte, error) {
	const maxSize = 1 << 20
	f, err := OpenRegular(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(textfile.NewReader(f), maxSize))
}

func readPEM(path string) ([]byte, error) {
	data, err := readKeyFile(path)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(data)
	if block == nil {
		return nil, fmt.Errorf("%s %w", path, errNotPEM)
	}
	return block.Bytes, nil
}

// fingerprints lists the keys that this store's seals may carry.
func (s *Store) fingerprints() (list []string) {
	data, _ := readKeyFile(filepath.Join(s.Dir, publicKeyFile)) // Verify reports a store without keys
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := parsed.(ed25519.PublicKey); ok {
			list = append(list, Fingerprint(key))
		}
	}
	return list
}
