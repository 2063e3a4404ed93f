package findings

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/sys/lazyregexp"
)

// A generalizer replaces the parts of a text that chance decides with placeholders: temporary
// names, pids, ephemeral ports, and a URL's version and timestamps. It keeps hosts, directories
// and secrets' fingerprints.
type generalizer struct {
	run           *RunContext
	keepNames     bool // of files, which tell one credential from another
	keepWorkspace bool // as an absolute path
}

var (
	urlOrPath    = lazyregexp.New(`[a-zA-Z][a-zA-Z0-9+.-]*://[^\s"'` + "`" + `]+|(?:^|[\s=@<>"'` + "`" + `])/[^\s:;,|&"'` + "`" + `]*`)
	localPort    = lazyregexp.New(`(?:^|[^\w.-])(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):[0-9]+\b`)
	alphanumeric = lazyregexp.New(`[A-Za-z0-9]+`)
	camelCase    = lazyregexp.New(`^[A-Za-z][a-z]+(?:[A-Z][a-z]{2,})*$`)
	// temporaryName matches the names that mktemp and Python make.
	temporaryName = lazyregexp.New(`^(tmp\.)[A-Za-z0-9]{10}\b|^(tmp)[a-z0-9_]{8}\b`)
	sedCopy       = lazyregexp.New(`^sed[A-Za-z0-9]{6}$`)
	version       = lazyregexp.New(`(^|[-_@])v?[0-9]+(?:\.[0-9]+){1,2}($|[-_]|\.[a-z])`)
)

// volatileParameters are the keys of a URL's query that never choose what is fetched.
var volatileParameters = []string{
	"_", "ts", "timestamp", "nonce", "nocache", "cachebust", "expires", "sig", "signature",
	"x-amz-date", "x-amz-expires", "x-amz-signature", "x-goog-date", "x-goog-expires", "x-goog-signature",
}

// word is text, for a word that may be one path with spaces in it.
func (g generalizer) word(word string) string {
	if path.IsAbs(word) {
		return g.path(word)
	}
	return g.text(word)
}

func (g generalizer) text(text string) string {
	text = urlOrPath().ReplaceAllStringFunc(text, func(match string) string {
		if i := strings.IndexByte(match, '/'); i <= 1 {
			return match[:i] + g.path(match[i:])
		}
		return generalizeURL(match)
	})
	return localPort().ReplaceAllStringFunc(text, func(match string) string {
		const firstEphemeral = 32768
		i := strings.LastIndexByte(match, ':')
		if port, err := strconv.Atoi(match[i+1:]); err == nil && port >= firstEphemeral {
			return match[:i] + ":<port>"
		}
		return match
	})
}

func (g generalizer) path(name string) string {
	inTemp := g.run.Paths.InTemp(path.Clean(name))
	if short := g.run.Roots.Shorten(name); !g.keepWorkspace || !strings.HasPrefix(short, ".") {
		name = short
	}
	parts := strings.Split(procDir().ReplaceAllString(name, "/proc/PID"), "/")
	for i, part := range parts {
		switch last := i == len(parts)-1; {
		case last && g.keepNames:
		case last && sedCopy().MatchString(part) && looksRandom(part):
			parts[i] = "sed<random>"
		case inTemp:
			parts[i] = alphanumeric().ReplaceAllStringFunc(temporaryName().ReplaceAllString(part, "$1$2<random>"), generalizeToken)
		}
	}
	return strings.Join(parts, "/")
}

// generalizeToken replaces a random run of letters and digits. It keeps words, as in UserData,
// also before a long number, as in build1234.
func generalizeToken(token string) string {
	stem := strings.TrimRight(token, digits)
	isHex := strings.Trim(token, digits+"abcdef") == ""
	switch {
	case !looksRandom(token):
		return token
	case isHex || !camelCase().MatchString(stem):
		return "<random>"
	case len(token)-len(stem) >= 3:
		return stem + "<random>"
	}
	return token
}

const digits, upper = "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// looksRandom reports whether a run of letters and digits is a long number, or no word.
func looksRandom(token string) bool {
	stem := strings.TrimRight(token, digits)
	switch {
	case len(token)-len(stem) >= 3:
		return true
	case len(token) < 6: // too short to tell, unless it is a part of a UUID
		return len(token) == 4 && strings.Trim(token, digits+"abcdef") == ""
	}
	return strings.ContainsAny(stem, digits) || strings.ContainsAny(stem[1:], upper) && stem != strings.ToUpper(stem)
}

func generalizeURL(link string) string {
	link, query, hasQuery := strings.Cut(link, "?")
	parts := strings.Split(link, "/") // the scheme, nothing, the host, and then the path
	// The first part of a path is often its owner's name.
	for i := 4; i < len(parts); i++ {
		parts[i] = version().ReplaceAllString(parts[i], "$1<version>$2")
	}
	if link = strings.Join(parts, "/"); !hasQuery {
		return link
	}
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		key, value, _ := strings.Cut(parameter, "=")
		isTime := key == "t" && len(value) >= 10 && strings.Trim(value, "0123456789") == ""
		if isTime || slices.Contains(volatileParameters, strings.ToLower(key)) {
			parameters[i] = key + "=<any>"
		}
	}
	return link + "?" + strings.Join(parameters, "&")
}
