// Package clickhouse speaks SQL over HTTP to ClickHouse, from 18.16 on.
package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"tattle/internal/sys/lazyregexp"
)

// Options says where a database is, and how to authenticate.
type Options struct {
	URL            string // http[s]://HOST:PORT[/DATABASE]
	User, Password string
	// CA holds the PEM certificates to trust in place of the system's, if CAFile is set.
	// CAFile names their source, and is not opened.
	CA     []byte
	CAFile string
	// Insecure allows http:// to a public address.
	Insecure bool
}

// A Client sends statements to one server. It is safe for concurrent use.
type Client struct {
	Database       string
	server         string
	user, password string
	http           *http.Client
}

// Name matches the names that may stand in a statement between backquotes.
var Name = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// Open checks o and returns a Client, without connecting.
func Open(o Options) (*Client, error) {
	u, err := url.Parse(o.URL)
	switch {
	case strings.ContainsAny(o.URL, "@?"): // not echoed, as it may hold a password
		return nil, errors.New("the fleet's URL takes no user, password or parameters: set TATTLE_FLEET_USER and TATTLE_FLEET_PASSWORD")
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("%q is not the URL of ClickHouse's HTTP interface, such as https://db.example.com:8443/tattle", o.URL)
	}
	c := &Client{
		Database: cmp.Or(strings.Trim(u.Path, "/"), "tattle"),
		server:   u.Scheme + "://" + strings.ToLower(u.Host) + "/",
		user:     o.User, password: o.Password,
	}
	if !Name.MatchString(c.Database) {
		return nil, fmt.Errorf("the URL's path names the database, and %q is no such name: use letters, digits and _", c.Database)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.IdleConnTimeout = 2 * time.Second // servers close an idle connection after 3 seconds
	if u.Scheme == "http" && !o.Insecure {
		if err := checkPrivate(u.Hostname()); err != nil {
			return nil, err
		}
		keepPrivate(transport)
	}
	if o.CAFile != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(o.CA) {
			return nil, fmt.Errorf("%s holds no PEM certificate", o.CAFile)
		}
	}
	// Following a redirect would turn an INSERT into a GET, whose success would pass for
	// a confirmation.
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c, nil
}

// String returns the database's URL.
func (c *Client) String() string { return c.server + c.Database }

// An Error is an exception that the server returned.
type Error struct {
	Code    int
	Message string
}

func (e *Error) Error() string {
	switch {
	case e.Missing():
		return e.Message + " (`tattle fleet init` creates and upgrades the schema)"
	case e.Denied():
		return e.Message + " (check TATTLE_FLEET_USER and TATTLE_FLEET_PASSWORD, or the credentials file)"
	}
	return e.Message
}

// Missing reports whether a database, a table or a table's column does not exist.
func (e *Error) Missing() bool { return e.Code == 16 || e.Code == 60 || e.Code == 81 }

// Denied reports whether the user is unknown, or lacks a privilege.
func (e *Error) Denied() bool {
	return e.Code >= 192 && e.Code <= 195 || e.Code == 291 || e.Code == 497 || e.Code == 516
}

// Unavailable reports whether the server could not reach another of its cluster.
func (e *Error) Unavailable() bool {
	return e.Code == 32 || e.Code == 209 || e.Code == 210 || e.Code == 279
}

var exception = lazyregexp.New(`Code: (\d+)[.,] (?:e\.displayText\(\) = )?(?:DB::\w*Exception: )?(.*?)(?:, e\.what\(\) = .*| \(version .*)?(?m:$)`)

func (c *Client) responseError(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status alone tells enough
	m := exception().FindSubmatch(body)
	if m == nil {
		return fmt.Errorf("%s answers %s, and not as ClickHouse's HTTP interface does: %.200q", c.server, response.Status, body)
	}
	code, _ := strconv.Atoi(string(m[1]))
	return &Error{code, string(m[2])}
}

func (c *Client) do(ctx context.Context, method string, params url.Values, encoding string, body io.Reader) (io.ReadCloser, error) {
	// Otherwise a failure can come after the status 200, among the rows.
	params.Set("wait_end_of_query", "1")
	request, err := http.NewRequestWithContext(ctx, method, c.server+"?"+params.Encode(), body)
	if err != nil {
		return nil, err
	}
	if encoding != "" {
		request.Header.Set("Content-Encoding", encoding)
	}
	if c.user != "" || c.password != "" {
		request.SetBasicAuth(cmp.Or(c.user, "default"), c.password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
			return nil, fmt.Errorf("reach %s: %w (name your own authority in TATTLE_FLEET_CA)", c.server, errors.Unwrap(err))
		}
		return nil, fmt.Errorf("reach %s: %w", c.server, errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, c.responseError(response)
	}
	return response.Body, nil
}

// expectEmpty checks the response to a statement that has no result. A body means that
// something else has answered, such as a login page.
func (c *Client) expectEmpty(body io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, 200))
	if len(text) > 0 {
		return fmt.Errorf("%s does not answer as ClickHouse does: %q", c.server, text)
	}
	return err
}

// Exec runs a statement that has no result. It must name its database.
func (c *Client) Exec(ctx context.Context, statement string) error {
	return c.expectEmpty(c.do(ctx, http.MethodPost, url.Values{}, "", strings.NewReader(statement)))
}

// Insert returns nil once every shard holds its rows. After an error, any part
// of them may have been stored.
func (c *Client) Insert(ctx context.Context, table string, columns []string, rows ...Rows) error {
	var body bytes.Buffer
	z, _ := gzip.NewWriterLevel(&body, gzip.BestSpeed) // a valid level
	for _, part := range rows {
		_, _ = z.Write(part) // into memory
	}
	_ = z.Close()
	statement := fmt.Sprintf("INSERT INTO `%s`.%s (%s) FORMAT RowBinary", c.Database, table, strings.Join(columns, ", "))
	return c.expectEmpty(c.do(ctx, http.MethodPost, url.Values{"query": {statement}, "insert_distributed_sync": {"1"}}, "gzip", &body))
}

// Quote makes a string literal.
func Quote(s string) string { return "'" + quoter.Replace(s) + "'" }

var quoter = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\x00", `\0`)

// List makes the literals of an IN or an array, without the brackets.
func List(values []string) string {
	quoted := make([]string, len(values))
	for i, s := range values {
		quoted[i] = Quote(s)
	}
	return strings.Join(quoted, ", ")
}
