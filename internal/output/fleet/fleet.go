// Package fleet ships the runs of many machines to one ClickHouse database, and
// reads them there. docs/fleet.md describes both.
//
// A row's key and shard follow from the journal alone, so a row that is sent twice
// replaces itself. That is why a shipper never has to read what it has written.
package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"tattle/internal/config"
	"tattle/internal/output/fleet/clickhouse"
)

// A DB is a fleet's database, as one of its servers shows it. It is safe for
// concurrent use.
type DB struct{ *clickhouse.Client }

// Open prepares to use the database at url or, if that is empty, the configured
// one. The environment goes before the config.
func Open(url string, c config.Fleet) (*DB, error) {
	o := clickhouse.Options{
		URL:  cmp.Or(url, string(c.URL)),
		User: os.Getenv("TATTLE_FLEET_USER"), Password: os.Getenv("TATTLE_FLEET_PASSWORD"),
		CA: cmp.Or(os.Getenv("TATTLE_FLEET_CA"), fromHome(c.CA)),
	}
	if o.URL == "" {
		return nil, errors.New("no fleet is named: give its URL, or set fleet.url in your config")
	}
	if file := cmp.Or(os.Getenv("TATTLE_FLEET_CREDENTIALS"), fromHome(c.Credentials)); file != "" && o.User == "" && o.Password == "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("read the fleet's credentials: %w", err)
		}
		line := strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n")
		var ok bool
		if o.User, o.Password, ok = strings.Cut(line, ":"); !ok || strings.Contains(line, "\n") {
			return nil, fmt.Errorf("%s must hold one line, USER:PASSWORD", file)
		}
	}
	client, err := clickhouse.Open(o)
	if err != nil {
		return nil, err
	}
	return &DB{client}, nil
}

func fromHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

// table gives the full name of a table or a view.
func (db *DB) table(name string) string { return "`" + db.Database + "`." + name }
