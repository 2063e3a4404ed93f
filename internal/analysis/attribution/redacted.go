package attribution

import (
	"strings"

	"tattle/internal/event"
)

// sameButForSecrets reports whether two texts are equal, or would be if the placeholders in
// one of them were put back. The recorder can learn of a secret between a call and its exec,
// as when the command writes a .env, and then only one of the two is redacted.
func sameButForSecrets(a, b string) bool {
	return a == b || fillsPlaceholders(a, b) || fillsPlaceholders(b, a)
}

// fillsPlaceholders reports whether plain is redacted with one word for each placeholder.
// It ignores quotes, which a placeholder may need where its secret did not.
func fillsPlaceholders(redacted, plain string) bool {
	if !strings.Contains(redacted, event.PlaceholderStart) {
		return false
	}
	unquote := strings.NewReplacer("'", "", `"`, "", `\`, "").Replace
	pieces := strings.Split(unquote(redacted), event.PlaceholderStart)
	plain, ok := strings.CutPrefix(unquote(plain), pieces[0])
	for i := 1; ok && i < len(pieces); i++ {
		_, literal, _ := strings.Cut(pieces[i], "]")
		var secret string
		if i == len(pieces)-1 {
			secret, ok = strings.CutSuffix(plain, literal)
		} else {
			secret, plain, ok = strings.Cut(plain, literal)
		}
		ok = ok && !strings.ContainsAny(secret, " \t\n")
	}
	return ok
}
