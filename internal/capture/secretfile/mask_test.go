package secretfile

import (
	"regexp"
	"strings"
	"testing"

	"tattle/internal/capture/redact"
)

func newMaskRedactor(t testing.TB) *redact.Redactor {
	r, err := redact.New(redact.Options{Key: []byte("key")})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestMaskLeavesOnlyNamesAndSettings(t *testing.T) {
	placeholder := regexp.MustCompile(`\[secret:[\w:-]+\]`)
	const keyLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n"
	for name, c := range map[string]struct{ text, want string }{
		"settings":       {"# The shop\nPORT=8080\n\nDEBUG=true\nEMPTY=\n", "# The shop\nPORT=8080\n\nDEBUG=true\nEMPTY=\n"},
		"short values":   {"\ufeffPASSWORD=abc\r\nexport PIN_CODE='123456'\r\n", "\ufeffPASSWORD=*\r\nexport PIN_CODE=*\r\n"},
		"a plain name":   {"SHOP=x9Kq2mZpL4vB7nRt\nWORDS=correct-horse-battery", "SHOP=*\nWORDS=*"},
		"a plain word":   {"SMTP=swordfish\nNODE_ENV=production\n", "SMTP=*\nNODE_ENV=production\n"},
		"commented out":  {"# TOKEN=abc\n", "# TOKEN=*\n"},
		"INI":            {"[default]\nregion = eu-west-1\nsecret = [abc]\n", "[default]\nregion = eu-west-1\nsecret = *\n"},
		"YAML":           {"db:\n  password: |\n    abc\n", "db:\n  password: |\n    *\n"},
		"JSON":           {"{\n  \"token\": \"abc\"\n}\n", "{\n  \"token\": *\n}\n"},
		"netrc":          {"machine example.com login me password abc\n", "*\n"},
		"base64":         {"c2VjcmV0IHZhbHVl=\nYWJjZA==\n", "*\n*\n"},
		"a private key":  {"-----BEGIN PRIVATE KEY-----\n" + keyLine + keyLine + "Ab==\n-----END PRIVATE KEY-----\n", "-----BEGIN PRIVATE KEY-----\n*\n*\n*\n-----END PRIVATE KEY-----\n"},
		"a single token": {"hunter", "*"},
	} {
		r := newMaskRedactor(t)
		Learn(r, []byte(c.text), true)
		if got := placeholder.ReplaceAllString(Mask(r, c.text), "*"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzMaskKeepsTheLines(f *testing.F) {
	f.Add("A=b\r\npassword: \"x9Kq2mZpL4vB7nRt\n\xff\"\n-----BEGIN PRIVATE KEY-----\nAAAAAAAAAA\n\nBB\n-----END PRIVATE KEY-----")
	f.Fuzz(func(t *testing.T, text string) {
		r := newMaskRedactor(t)
		Learn(r, []byte(text), true)
		if got := Mask(r, text); strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("got %q from %q, want as many lines", got, text)
		}
	})
}
