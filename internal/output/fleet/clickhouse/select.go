package clickhouse

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
)

// Select runs a query. For each row it sets the variables that into points at, and then
// calls row, which may be nil. Strings, numbers and bools are read directly, and any
// other type from a String that holds JSON. The query must name its database.
func (c *Client) Select(ctx context.Context, query string, row func() error, into ...any) error {
	body, err := c.do(ctx, http.MethodPost, url.Values{}, "", strings.NewReader(query+" FORMAT TabSeparated"))
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReaderSize(body, 64<<10); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) && line == "" {
			return nil
		}
		if err == nil {
			err = scan(line[:len(line)-1], into)
		}
		if err != nil {
			return fmt.Errorf("read the answer of %s: %w", c.server, err)
		}
		if row != nil {
			if err := row(); err != nil {
				return err
			}
		}
	}
}

func scan(line string, into []any) (err error) {
	if strings.Count(line, "\t") != len(into)-1 {
		return fmt.Errorf("%.200q is not a row of %d columns", line, len(into))
	}
	for _, pointer := range into {
		var field string
		field, line, _ = strings.Cut(line, "\t")
		switch v := reflect.ValueOf(pointer).Elem(); {
		case v.Kind() == reflect.String:
			v.SetString(unescape(field))
		case v.Kind() == reflect.Bool:
			v.SetBool(field != "0")
		case v.CanInt():
			var n int64
			n, err = strconv.ParseInt(field, 10, 64)
			v.SetInt(n)
		case v.CanFloat():
			var f float64
			f, err = strconv.ParseFloat(field, 64)
			v.SetFloat(f)
		default:
			if v.SetZero(); field != "" {
				err = json.Unmarshal([]byte(unescape(field)), pointer)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\n`, "\n", `\t`, "\t", `\r`, "\r", `\b`, "\b", `\f`, "\f", `\0`, "\x00")

func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	return unescaper.Replace(field)
}

// QueryReadOnly runs a user's query with GET, which the server treats as read-only. It calls
// header with the names of the columns, and then row with each row's values. A value is
// nil, a string or a json.Number; an array or the like is a string that holds its JSON.
func (c *Client) QueryReadOnly(ctx context.Context, query string, header func([]string), row func([]any) error) error {
	params := url.Values{"query": {query}, "database": {c.Database}, "default_format": {"JSONCompact"}}
	body, err := c.do(ctx, http.MethodGet, params, "", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	var columns []struct{ Name, Type string }
	dec := json.NewDecoder(body)
	if !next(dec, json.Delim('{'), "meta") || dec.Decode(&columns) != nil || !next(dec, "data", json.Delim('[')) {
		return errOtherFormat
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	header(names)
	for dec.More() {
		var raw []json.RawMessage
		if err := dec.Decode(&raw); err != nil || len(raw) != len(columns) {
			return errors.Join(errOtherFormat, err)
		}
		values := make([]any, len(raw))
		for i := range raw {
			values[i] = value(raw[i], columns[i].Type)
		}
		if err := row(values); err != nil {
			return err
		}
	}
	_, err = dec.Token() // fails if the connection broke between two rows
	return err
}

var errOtherFormat = errors.New("the answer is not a whole table: give one SELECT, without a FORMAT clause")

func next(dec *json.Decoder, tokens ...json.Token) bool {
	for _, want := range tokens {
		if got, err := dec.Token(); err != nil || got != want {
			return false
		}
	}
	return true
}

func value(raw json.RawMessage, typ string) any {
	var text string
	switch typ = strings.TrimPrefix(strings.TrimPrefix(typ, "Nullable("), "U"); {
	case string(raw) == "null":
		return nil
	case strings.HasPrefix(typ, "Int") || strings.HasPrefix(typ, "Float"):
		return json.Number(strings.Trim(string(raw), `"`)) // some versions quote 64 bits
	case json.Unmarshal(raw, &text) == nil:
		return text
	}
	return string(raw)
}
