// Package fleet ships the runs of many machines to one ClickHouse database, and reads
// them there. docs/fleet.md describes both.
//
// A row's key and shard depend only on the journal, so a row that is sent twice replaces
// itself. That is why a shipper never has to read what it has written.
package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"tattle/internal/config"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/sys/textfile"
)

// A DB is a fleet's database, reached through one of its servers. It is safe for
// concurrent use.
type DB struct{ *clickhouse.Client }

// Open returns the database at url or, if that is empty, the configured one, without
// connecting. Environment variables take precedence over the config.
func Open(url string, c config.Fleet) (*DB, error) {
	o, err := clientOptions(url, c)
	if err != nil {
		return nil, err
	}
	client, err := clickhouse.Open(o)
	if err != nil {
		return nil, err
	}
	return &DB{client}, nil
}

// clientOptions gathers Open's settings, and reads the files that they name.
func clientOptions(url string, c config.Fleet) (o clickhouse.Options, err error) {
	o = clickhouse.Options{
		URL:  cmp.Or(url, string(c.URL)),
		User: os.Getenv("TATTLE_FLEET_USER"), Password: os.Getenv("TATTLE_FLEET_PASSWORD"),
		CAFile: cmp.Or(os.Getenv("TATTLE_FLEET_CA"), expandHome(c.CA)), Insecure: c.Insecure != nil && *c.Insecure,
	}
	if o.URL == "" {
		return o, errors.New("no fleet is named: give its URL, or set fleet.url in your config")
	}
	if file := cmp.Or(os.Getenv("TATTLE_FLEET_CREDENTIALS"), expandHome(c.Credentials)); file != "" && o.User == "" && o.Password == "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return o, fmt.Errorf("read the fleet's credentials: %w", err)
		}
		line := strings.TrimRight(textfile.Decode(string(text)), "\r\n")
		var ok bool
		if o.User, o.Password, ok = strings.Cut(line, ":"); !ok || strings.Contains(line, "\n") {
			return o, fmt.Errorf("%s must hold one line, USER:PASSWORD", file)
		}
	}
	if o.CAFile != "" {
		if o.CA, err = os.ReadFile(o.CAFile); err != nil {
			return o, fmt.Errorf("read the fleet's CA: %w", err)
		}
	}
	return o, nil
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

// table returns the full name of a table or a view.
func (db *DB) table(name string) string { return "`" + db.Database + "`." + name }
