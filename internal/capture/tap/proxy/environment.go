//go:build linux

package proxy

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"tattle/internal/catalog"
)

// A caVariable is an environment variable that names a file of CA certificates.
type caVariable struct {
	name     string
	additive bool // the file adds to the program's own roots, and does not replace them
	optional bool // changed only if it names a readable file, as SSL_CERT_FILE applies otherwise
}

// caVariables returns the variables that common TLS clients read, and those of
// particular agents that the user has set.
func caVariables() []caVariable {
	variables := []caVariable{
		{name: "SSL_CERT_FILE"},
		{name: "CURL_CA_BUNDLE"},
		{name: "REQUESTS_CA_BUNDLE"},
		{name: "AWS_CA_BUNDLE"},
		{name: "NODE_EXTRA_CA_CERTS", additive: true},
	}
	for _, name := range catalog.CAVariables(os.Environ()) {
		variables = append(variables, caVariable{name: name, optional: true})
	}
	return variables
}

// systemBundles are the files in which distributions keep their root certificates.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// environment returns the run's environment, and writes the CA files that it names into
// dir. Each file holds the certificates that its variable stood for before, and the run's
// CA.
func environment(o serverConfig, dir string, address *url.URL, ca *x509.Certificate) ([]string, error) {
	env := o.Env
	set := func(name, value string) {
		env = append(slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") }), name+"="+value)
	}
	set("HTTPS_PROXY", address.String())
	set("https_proxy", address.String())
	set("NODE_USE_ENV_PROXY", "1")

	system := readFirst(append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...)...)
	own := append([]byte{'\n'}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})...)
	files := map[string]string{} // paths by content, as most variables can share one file
	for _, v := range caVariables() {
		roots := readFirst(os.Getenv(v.name))
		if roots == nil && v.optional {
			continue
		}
		if roots == nil && !v.additive {
			roots = system
		}
		content := string(roots) + string(own)
		if files[content] == "" {
			files[content] = filepath.Join(dir, fmt.Sprintf("ca-%d.pem", len(files)))
			if err := os.WriteFile(files[content], []byte(content), 0o600); err != nil {
				return nil, err
			}
		}
		set(v.name, files[content])
	}
	if o.Java {
		store := filepath.Join(dir, "ca.p12")
		if err := writeTrustStore(store, slices.Concat(system, own)); err != nil {
			return nil, err
		}
		// The user's own options come last, and so win.
		set("JAVA_TOOL_OPTIONS", strings.TrimSpace(fmt.Sprintf(
			`-Dhttps.proxyHost=%s -Dhttps.proxyPort=%s -Djavax.net.ssl.trustStore="%s" %s`,
			address.Hostname(), address.Port(), store, os.Getenv("JAVA_TOOL_OPTIONS"))))
	}
	return env, nil
}

// readFirst returns the content of the first readable file, or nil.
func readFirst(paths ...string) []byte {
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil {
			return data
		}
	}
	return nil
}

// writeTrustStore converts a PEM bundle into a PKCS #12 trust store for Java.
func writeTrustStore(path string, bundle []byte) error {
	var entries []pkcs12.TrustStoreEntry
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			entries = append(entries, pkcs12.TrustStoreEntry{Cert: cert, FriendlyName: fmt.Sprint("ca-", len(entries))})
		}
	}
	data, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
