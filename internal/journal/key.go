package journal

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// SecretKey returns the key for fingerprinting the secrets in this store's runs.
func (s *Store) SecretKey() ([]byte, error) {
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	return hkdf.Key(sha256.New, key.Seed(), nil, "tattle secret fingerprints", 32)
}

// key returns the store's signing key, and creates the store if necessary.
func (s *Store) key() (ed25519.PrivateKey, error) {
	key, err := s.loadKey()
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", s.Dir, err)
	}
	return key, nil
}

func (s *Store) loadKey() (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := s.mkdir(s.RunsDir()); err != nil {
		return nil, err
	}
	der, err := s.loadOrCreatePEM(keyFile, "PRIVATE KEY", 0o600, func() ([]byte, error) {
		_, key, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
		return x509.MarshalPKCS8PrivateKey(key)
	})
	if err != nil {
		return nil, err
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(der)
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, fmt.Errorf("%s holds no Ed25519 key", keyFile)
	}
	_, err = s.loadOrCreatePEM(publicKeyFile, "PUBLIC KEY", 0o644, func() ([]byte, error) {
		return x509.MarshalPKIXPublicKey(key.Public())
	})
	return key, err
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

func readPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(data)
	if block == nil {
		return nil, fmt.Errorf("%s is not a PEM file", path)
	}
	return block.Bytes, nil
}

// publicKey returns the key that this store's seals should carry, or nil.
func (s *Store) publicKey() ed25519.PublicKey {
	der, _ := readPEM(filepath.Join(s.Dir, publicKeyFile))
	parsed, _ := x509.ParsePKIXPublicKey(der)
	key, _ := parsed.(ed25519.PublicKey)
	return key
}
