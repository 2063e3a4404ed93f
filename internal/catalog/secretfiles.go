package catalog

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"tattle/internal/sys/glob"
)

// A SecretFile says what a file's name tells about the secrets in it.
type SecretFile int

// The values of SecretFile.
const (
	NotSecretFile SecretFile = iota
	// MixedFile holds settings, which may or may not include a secret.
	MixedFile
	// CredentialFile exists to hold a secret, so it counts as one whatever is found in it.
	CredentialFile
)

// secretFileNames lists the files whose names tell, in any directory, that they may hold
// secrets. The first entry that matches decides. Patterns are in lower case, and name only
// the file itself. This is Go, and not YAML, because the recorder tests every open against it.
var secretFileNames = []struct {
	pattern string
	kind    SecretFile
}{
	{"**/*.{example,sample,template,dist,pub,md}", NotSecretFile},
	{"**/.ssh/{config*,known_hosts*,authorized_keys*,allowed_signers}", NotSecretFile},
	{"**/*_history", NotSecretFile},

	{"**/{.env,.env.*,.env-*,.env_*,*.env,.envrc,.envrc.*,.flaskenv,.dev.vars,.dev.vars.*,.renviron}", MixedFile},
	{"**/{.npmrc,.yarnrc,.yarnrc.yml,.pypirc,pip.conf,.m2/settings.xml,gradle.properties,nuget.config,.bundle/config}", MixedFile},
	{"**/{.docker/config.json,containers/auth.json,.dockercfg,.dockerconfigjson}", MixedFile},
	{"**/{.kube/config,kubeconfig,kubeconfig.{yaml,yml},*.kubeconfig}", MixedFile},
	{"**/{.my.cnf,.pg_service.conf,.boto,.s3cfg,.databrickscfg,.terraformrc,.sentryclirc,gh/hosts.yml}", MixedFile},
	{"**/*.{tfvars,tfvars.json,tfstate,tfstate.backup}", MixedFile},

	{"**/{.netrc,_netrc,.authinfo,.pgpass,pgpass.conf,.git-credentials,.htpasswd,rclone.conf}", CredentialFile},
	{"**/{.composer,composer,.codex,opencode}/auth.json", CredentialFile},

	// The names below are ordinary words too, which translations and programs such as apt-key have.
	{"**/{locale,locales,_locales,i18n,l10n,translations}/{,*/}*.{json,yaml,yml,toml,properties,txt}", NotSecretFile},
	{"**/{bin,sbin}/*{key,token,password,secret,secrets,credentials,creds}", NotSecretFile},
	{"**/{,.,*.,*-,*_}{secret,secrets,credentials,creds}{,.yaml,.yml,.json,.toml,.ini,.properties,.txt}", CredentialFile},
	{"**/{,.,*.,*-,*_}{token,password,apikey}{,.txt}", CredentialFile},
	{"**/{client_secret*.json,service{-,_,}account*.json,.vault{-,_}pass*}", CredentialFile},
	{"**/{*.key,*key.pem,*{-,_}key,*{-,_}key.txt,id_{rsa,dsa,ecdsa,ed25519}}", CredentialFile},
	{"**/{.secrets/*,secrets/*.{txt,yaml,yml,json}}", CredentialFile},
	{"/{run,var/run}/{secrets,credentials}/**", CredentialFile},
	{"/etc/{mysql/debian.cnf,kubernetes/admin.conf,rancher/k3s/k3s.yaml}", CredentialFile},
}

// A secretFilePattern is one alternative of an entry of secretFileNames.
type secretFilePattern struct {
	pattern  string
	entry    int
	literal  string  // its longest text without a wildcard, which rules out most files without running the glob
	bytes    byteSet // of literal, which rules them out without searching for it
	nameOnly bool    // it says nothing of directories
}

// A byteSet is a one-word Bloom filter of the bytes in a string.
type byteSet uint64

func bytesOf(s string) (set byteSet) {
	for i := range len(s) {
		set |= 1 << (s[i] % 64)
	}
	return set
}

// secretFilePatterns indexes the patterns by how a file's path must end. An end of ""
// holds those that end in a wildcard.
var secretFilePatterns = sync.OnceValue(func() map[string][]secretFilePattern {
	byEnd := map[string][]secretFilePattern{}
	for i, entry := range secretFileNames {
		seen := map[string]bool{}
		for _, pattern := range glob.Alternatives(entry.pattern) {
			end := lastBytes(pattern)
			if strings.Contains(end, "*") {
				end = ""
			}
			if !seen[pattern] {
				literal := slices.MaxFunc(strings.Split(pattern, "*"), func(a, b string) int { return len(a) - len(b) })
				seen[pattern] = true
				byEnd[end] = append(byEnd[end], secretFilePattern{pattern, i, literal, bytesOf(literal), strings.Count(pattern, "/") == 1})
			}
		}
	}
	return byEnd
})

func lastBytes(s string) string { return s[max(len(s)-3, 0):] }

// secretFileEntry returns the first entry of secretFileNames that matches file.
func secretFileEntry(file string) (kind SecretFile, found bool) {
	file = strings.ToLower(file)
	first, byEnd := len(secretFileNames), secretFilePatterns()
	name := file[max(strings.LastIndexByte(file, '/'), 0):]
	inFile, inName := bytesOf(file), bytesOf(name)
	for _, end := range [...]string{lastBytes(file), ""} {
		patterns := byEnd[end]
		for i := range patterns {
			p, text, inText := &patterns[i], file, inFile
			if p.nameOnly {
				text, inText = name, inName
			}
			if p.bytes&^inText == 0 && p.entry < first && strings.Contains(text, p.literal) && doublestar.MatchUnvalidated(p.pattern, file) {
				first = p.entry
			}
		}
	}
	if first == len(secretFileNames) {
		return NotSecretFile, false
	}
	return secretFileNames[first].kind, true
}

// SecretFileByName classifies a file by its name alone. The path may be relative. It
// parses no file.
func SecretFileByName(file string) SecretFile {
	if !path.IsAbs(file) {
		file = "/./" + file
	}
	kind, _ := secretFileEntry(file)
	return kind
}

// SecretFile classifies a file by its name, or else as one of the $credentials.
func (p *Paths) SecretFile(file string) SecretFile {
	if kind, found := secretFileEntry(file); found {
		return kind
	}
	names := p.AppendAliases(nil, file)
	for _, alias := range names {
		if kind, found := secretFileEntry(alias); found {
			return kind
		}
	}
	// The names cover the credentials elsewhere, so most runs never parse the lists.
	isDotFile := func(name string) bool {
		rel, ok := glob.Under(p.home, name)
		return ok && strings.HasPrefix(rel, ".")
	}
	if (isDotFile(file) || slices.ContainsFunc(names, isDotFile)) && p.Kind(file) == Credential {
		return CredentialFile
	}
	return NotSecretFile
}

// ProgramDirs returns the directories in which the system's programs are.
func ProgramDirs() []string {
	return []string{"/usr/bin", "/usr/sbin", "/usr/local/bin", "/bin", "/sbin"}
}
