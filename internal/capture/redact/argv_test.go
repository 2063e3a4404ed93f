package redact

import (
	"slices"
	"testing"

	"tattle/internal/event"
)

func TestAVariableInArgvIsOneValueUnlessItIsAScript(t *testing.T) {
	for name, c := range map[string]struct{ argv, want []string }{
		"punctuation": {[]string{"heroku", "config:set", "APP_SECRET=n1ght 0wl$ fly!", "web"}, []string{"heroku", "config:set", "APP_SECRET=*", "web"}},
		"plain words": {[]string{"make", "DB_PASSWORD=quiet harbour lights"}, []string{"make", "DB_PASSWORD=*"}},
		"sh":          {[]string{"sh", "-c", "DB_PASSWORD=hunter22 make test"}, []string{"sh", "-c", "DB_PASSWORD=* make test"}},
		"ssh":         {[]string{"ssh", "h", "DB_PASSWORD=hunter22 make test"}, []string{"ssh", "h", "DB_PASSWORD=* make test"}},
		"flags":       {[]string{"run", "PGPASSWORD=hunter22 psql -h db"}, []string{"run", "PGPASSWORD=* psql -h db"}},
		"database":    {[]string{"mysql", "-u", "app", "-p", "orders_v22"}, []string{"mysql", "-u", "app", "-p", "orders_v22"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := &event.Event{Kind: event.Process, Argv: c.argv}
			redactor(t, Options{}).Redact(e, nil)
			var got []string
			for _, arg := range e.Argv {
				got = append(got, placeholders.ReplaceAllString(arg, "*"))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
