package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"tattle/internal/config"
	"tattle/internal/output/httppost"
)

const minPartTokens = 4000 // a part must hold the longest line, and the prompt that is repeated before it

// vendors describes each API. A vendor's key variable is sent only to that vendor's own
// URL.
var vendors = map[string]struct{ url, keyVariable, path string }{
	"openai":    {"https://api.openai.com/v1", "OPENAI_API_KEY", "/chat/completions"},
	"anthropic": {"https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "/messages"},
}

// A Client has one model review runs. It is safe for concurrent use.
type Client struct {
	settings config.Review
	endpoint *url.URL
	key      string
	sender   httppost.Sender
}

// NewClient checks the settings and returns a Client. There is no default model or URL,
// so that nothing leaves the machine unless the user says where to.
func NewClient(c config.Review) (*Client, error) {
	if c.Model == "" || c.URL == "" && c.API == "" {
		return nil, errors.New("say which model is to review: set model, and url or api, under review in your config, or pass them to `tattle review`")
	}
	c.API = strings.ToLower(cmp.Or(c.API, "openai"))
	vendor, ok := vendors[c.API]
	if !ok {
		return nil, fmt.Errorf("unknown API %q: use openai or anthropic", c.API)
	}
	if c.PartTokens = cmp.Or(c.PartTokens, 24_000); c.PartTokens < minPartTokens {
		return nil, fmt.Errorf("review.part_tokens must be at least %d", minPartTokens)
	}
	if err := c.URL.UnmarshalText([]byte(cmp.Or(string(c.URL), vendor.url))); err != nil {
		return nil, err
	}
	u, _ := url.Parse(string(c.URL))
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), vendor.path)
	if u.Path == "" || c.API == "anthropic" && !strings.HasSuffix(u.Path, "/v1") {
		u.Path += "/v1"
	}
	key := os.Getenv("TATTLE_REVIEW_KEY")
	if key == "" && u.String() == vendor.url {
		key = os.Getenv(vendor.keyVariable)
	}
	u.Path += vendor.path
	slog.Debug("review endpoint", "api", c.API, "host", u.Host, "has_key", key != "")
	return &Client{c, u, key, httppost.Sender{Body: httppost.RequireBody, Tries: 4, Delay: time.Second, Timeout: cmp.Or(time.Duration(c.Timeout), 2*time.Minute)}}, nil
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// ask sends a conversation to the model, and returns the text of its reply. It retries
// after a rate limit, a server error or a time-out.
func (c *Client) ask(ctx context.Context, messages []message) (string, error) {
	request := map[string]any{"model": c.settings.Model, "messages": append([]message{{"system", instructions}}, messages...)}
	if c.settings.API == "anthropic" {
		request["system"], request["messages"], request["max_tokens"] = instructions, messages, 4096
	}
	body, _ := json.Marshal(request) // strings and numbers always encode
	header := http.Header{"Content-Type": {"application/json"}}
	if c.settings.API == "anthropic" {
		header.Set("Anthropic-Version", "2023-06-01")
		header.Set("X-Api-Key", c.key)
	} else if c.key != "" {
		header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := c.sender.Send(ctx, c.endpoint.String(), header, body)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "", fmt.Errorf("the model did not answer within %s: raise review.timeout, or lower review.part_tokens", c.sender.Timeout)
	case err != nil:
		return "", fmt.Errorf("reach %s: %w", c.endpoint.Host, err)
	case response.Err() != nil:
		return "", c.statusError(response)
	}
	return c.replyText(response.Body)
}

func (c *Client) replyText(body []byte) (text string, err error) {
	var reply struct {
		Choices []struct{ Message struct{ Content string } }
		Content []struct{ Text string }
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return "", fmt.Errorf("the server's reply is not in the %s API's form: check --url and --api", c.settings.API)
	}
	for _, choice := range reply.Choices {
		text += choice.Message.Content
	}
	for _, block := range reply.Content {
		text += block.Text
	}
	return text, nil
}

// statusError describes a response of failure, without the API key that it may quote.
func (c *Client) statusError(response *httppost.Response) error {
	text := strings.TrimSpace(string(response.Body))
	if c.key != "" { // before the text is clipped, which could leave half of the key
		text = strings.ReplaceAll(text, c.key, "[key]")
	}
	if text = clip(text); response.Status == http.StatusUnauthorized || response.Status == http.StatusForbidden {
		text += " (set the key in TATTLE_REVIEW_KEY)"
	}
	return fmt.Errorf("the model's server answered %w: %s", response.Err(), text)
}
