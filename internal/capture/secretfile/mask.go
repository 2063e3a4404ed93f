package secretfile

import (
	"regexp"
	"strings"

	"tattle/internal/capture/redact"
	"tattle/internal/event"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/textfile"
)

// Learn gives r the secrets in the content of a secret file, so that it masks them in any
// text. preexisting says that the run cannot have chosen the content.
func Learn(r *redact.Redactor, content []byte, preexisting bool) {
	text := textfile.UnixLineEndings(string(textfile.Decode(content)))
	if strings.Contains(text, "\x00") {
		return
	}
	r.LearnShapes(text)
	for _, v := range findValues(text, preexisting).values {
		r.Learn(redact.FileValue{Text: v.text, Type: v.secretType(preexisting)})
	}
}

var (
	// assignment matches the start of a line, up to the value that it assigns if it does.
	assignment = lazyregexp.New(`^\x{feff}?\s*(?:(?:[#;-]\s*|export\s+)?["']?[A-Za-z_/@][\w./:@-]*["']?\s*(?:=|:\s|:$)\s*)?`)
	// valueless matches text that has nothing more to hide: punctuation, around at most one placeholder.
	valueless = lazyregexp.New(`^[\s"'{}\[\],|>#;-]*(?:` + regexp.QuoteMeta(event.PlaceholderStart) + `[\w:-]+\]["',]*)?$`)
	section   = lazyregexp.New(`^\[[\w .-]+\]$`)
)

// Mask masks the text of a secret file. It hides more than r would in another file: each
// value that is not known to be a setting, however short or plain.
func Mask(r *redact.Redactor, text string) string {
	var masked strings.Builder
	for line := range strings.Lines(r.MaskText(text)) {
		content := strings.TrimRight(line, " \t\r\n")
		name := assignment().FindString(content)
		value := content[len(name):]
		// The = may be the padding of base64, which would make a name of the secret.
		isPadded := value == "=" || value == "" && isBase64(strings.TrimSpace(content)) && redact.IsRandom(content)
		if isPadded {
			name, value = "", content
		}
		if isPadded || !valueless().MatchString(value) && !section().MatchString(content) && !isSetting(content) {
			line = name + r.Placeholder("password", value) + line[len(content):]
		}
		masked.WriteString(line)
	}
	return masked.String()
}

// isSetting reports whether the name or the form of each value in a line shows it to be a setting.
func isSetting(line string) bool {
	x := findValues(line, true)
	return x.onlySettings() && !x.short
}

// secretType returns the type of secret that v is recorded as.
func (v value) secretType(preexisting bool) string {
	if v.strength == certain && preexisting {
		return event.FileSecret
	}
	return "password"
}
