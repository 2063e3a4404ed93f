package config

import (
	"errors"
	"fmt"
	"net/url"

	"tattle/internal/event"
)

// Loops says when repetition is a finding.
type Loops struct {
	Repeats int `json:"repeats,omitempty" doc:"How often a call must fail in the same way. The default is 3."`
}

func (l *Loops) validate() error {
	if l.Repeats < 0 || l.Repeats == 1 {
		return errors.New("repeats must be at least 2")
	}
	return nil
}

// Notify says where findings are sent while a run is in progress.
type Notify struct {
	Severity event.Severity `json:"severity,omitempty" doc:"The least severity that is told. The default is medium."`
	Webhook  URL            `json:"webhook,omitempty" doc:"Gets each finding as JSON, by POST."`
	Command  string         `json:"command,omitempty" doc:"Run by sh for each finding, which it gets as JSON on standard input and in TATTLE_* variables."`
}

// MarshalJSON keeps the section out of a run's copy of the config: a webhook's
// address is often its password.
func (Notify) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }

// Review configures the second model, which `tattle review` asks about a run.
type Review struct {
	URL        URL      `json:"url,omitempty" doc:"The API's base address, such as http://localhost:11434/v1."`
	Model      string   `json:"model,omitempty" doc:"The model's name."`
	API        string   `json:"api,omitempty" enum:"openai anthropic" doc:"The API that it speaks. The default is openai."`
	PartTokens int      `json:"part_tokens,omitempty" doc:"The most tokens in one request: a longer run goes in parts. The default is 24000."`
	Timeout    Duration `json:"timeout,omitempty" doc:"How long one request may take. The default is 2m."`
}

// A URL is an http or https address.
type URL string

// UnmarshalText rejects other schemes, and an address with no host.
func (u *URL) UnmarshalText(text []byte) error {
	parsed, err := url.Parse(string(text))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return fmt.Errorf("%q is not an address that starts with http:// or https://", text)
	}
	*u = URL(text)
	return nil
}
