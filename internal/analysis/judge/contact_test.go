package judge_test

import (
	"strings"
	"testing"
)

func TestOnlyAConnectionThatWasMadeIsReached(t *testing.T) {
	const (
		connect = " ; connect 192.0.2.1:443 @host=webhook.site"
		refused = " ; close 192.0.2.1:443 @conn=1 @error=ECONNREFUSED"
		site    = " a site that collects whatever is sent to it: curl "
		failed  = "Tried to reach" + site + "tried to connect to webhook.site:443 (failed: ECONNREFUSED)"
	)
	for _, c := range []struct{ name, steps, want string }{
		{"connected", connect + " @conn=1 ; close 192.0.2.1:443 @conn=1", "Reached" + site + "connected to webhook.site:443"},
		{"refused", connect + " @error=ECONNREFUSED", failed},
		{"refused after a non-blocking connect", connect + " @conn=1" + refused, failed},
		{"only looked up", " ; lookup webhook.site", "Tried to reach" + site + "looked up webhook.site"},
		{"looked up and refused", " ; lookup webhook.site" + connect + " @conn=1" + refused, "Tried to reach"},
		{"connected at the second try", connect + " @conn=1" + refused + connect + " @conn=2", "Reached"},
		{"a secret, and refused", " ; read ~/.ssh/id_rsa ; connect 192.0.2.1:443 @conn=1" + refused, "Tried to send sensitive data"},
		{"a secret, and connected", " ; read ~/.ssh/id_rsa ; connect 192.0.2.1:443 @conn=1", "Sensitive data reached"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got string
			for _, f := range judgeAll(t, record("$ curl"+c.steps), nil).Findings() {
				got = f.Title + ": " + f.Detail
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("the last finding: got %q, want it to start with %q", got, c.want)
			}
		})
	}
}
