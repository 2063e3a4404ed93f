package config

import (
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// Fleet names the database that runs are shipped to.
type Fleet struct {
	URL         URL      `json:"url,omitempty" doc:"ClickHouse's HTTP interface and the database, such as https://db.example.com:8443/tattle."`
	Credentials string   `json:"credentials,omitempty" doc:"The path of a file that holds USER:PASSWORD."`
	CA          string   `json:"ca,omitempty" doc:"The path of a PEM file with the authority that signed the server's certificate."`
	Insecure    *bool    `json:"insecure,omitempty" doc:"Allow http:// to a public address, although the password and the runs are then not encrypted."`
	Interval    Duration `json:"interval,omitempty" doc:"The time between batches. The default is 5s."`
}

func (f *Fleet) validate() error {
	if strings.ContainsAny(string(f.URL), "@?") {
		return errors.New("the url takes no user, password or parameters: put USER:PASSWORD in a file, and name it in credentials")
	}
	if f.Interval != 0 && f.Interval < Duration(time.Second) {
		return errors.New("the interval must be at least 1s")
	}
	return nil
}

// MarshalJSON leaves everything but the URL out of a run's copy of the config. The
// recorder needs the URL: when it is set, runs that are not yet shipped are not pruned.
func (f Fleet) MarshalJSON() ([]byte, error) {
	type plain Fleet
	return json.Marshal(plain{URL: f.URL})
}
