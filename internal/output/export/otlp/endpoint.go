package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"tattle/internal/output/httppost"
)

// EndpointIsSet reports whether the standard variables name a collector.
func EndpointIsSet() bool { return setting("traces", "ENDPOINT") != "" }

// setting returns OTEL_EXPORTER_OTLP_<SIGNAL>_<name>, or else OTEL_EXPORTER_OTLP_<name>.
func setting(signal, name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+strings.ToUpper(signal)+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// parsePairs parses a list of percent-encoded pairs, such as a=1,b=two%20words.
func parsePairs(list string) map[string]string {
	m := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			decoded, _ := url.PathUnescape(strings.TrimSpace(value))
			m[strings.TrimSpace(key)] = cmp.Or(decoded, strings.TrimSpace(value))
		}
	}
	return m
}

// Endpoint returns a Destination that sends over OTLP/HTTP, configured by the standard
// OTEL_ variables. base, if it is not empty, overrides the endpoints in them. warn is
// called if a signal is turned off, and if the endpoint accepts no log records, as a
// trace store such as Jaeger does not.
func Endpoint(base string, warn func(string)) (Destination, error) {
	senders := map[string]*sender{}
	for _, signal := range []string{"traces", "logs"} {
		if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_"+strings.ToUpper(signal)+"_EXPORTER") == "none" {
			warn("the OTEL_ variables turn " + signal + " off")
			continue
		}
		var err error
		if senders[signal], err = newSender(signal, base); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, signal string, batch proto.Message) error {
		s := senders[signal]
		if s == nil {
			return nil
		}
		err := s.send(ctx, batch)
		if signal == "logs" && errors.Is(err, errNotFound) {
			delete(senders, signal)
			warn("the findings were not sent: the endpoint takes no log records")
			return nil
		}
		return err
	}, nil
}

var errNotFound = errors.New("nothing takes OTLP/HTTP at that address, whose port is usually 4318")

type sender struct {
	url        *url.URL // nil if the signal has no address
	headers    map[string]string
	json, gzip bool
	httppost.Sender
}

func newSender(signal, base string) (*sender, error) {
	s := &sender{headers: parsePairs(setting(signal, "HEADERS")), gzip: setting(signal, "COMPRESSION") == "gzip"}
	address := os.Getenv("OTEL_EXPORTER_OTLP_" + strings.ToUpper(signal) + "_ENDPOINT")
	if base != "" || address == "" {
		if base = cmp.Or(base, os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")); base == "" {
			return s, nil
		}
		address = strings.TrimSuffix(strings.TrimRight(base, "/"), "/v1/traces") + "/v1/" + signal
	}
	var err error
	if s.url, err = url.Parse(address); err != nil || s.url.Host == "" || s.url.Scheme != "http" && s.url.Scheme != "https" {
		return nil, errors.New("the OTLP endpoint must be an address such as http://localhost:4318")
	}
	switch protocol := setting(signal, "PROTOCOL"); protocol {
	case "", "http/protobuf", "http/json":
		s.json = protocol == "http/json"
	default:
		return nil, fmt.Errorf("tattle does not speak OTLP over %s: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json", protocol)
	}
	ms, err := strconv.ParseUint(cmp.Or(setting(signal, "TIMEOUT"), "10000"), 10, 31)
	if err != nil {
		return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT must be a number of milliseconds")
	}
	slog.Debug("OTLP endpoint", "signal", signal, "host", s.url.Host, "json", s.json, "gzip", s.gzip)
	config, err := tlsConfig(signal)
	s.Sender = httppost.Sender{
		Tries: 5, Delay: 200 * time.Millisecond, Timeout: time.Duration(ms) * time.Millisecond,
		Retryable: func(status int) bool { return slices.Contains([]int{429, 502, 503, 504}, status) }, // the OTLP specification forbids retrying any other
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config},
		Body:      httppost.ReadBody,
	}
	return s, err
}

func tlsConfig(signal string) (*tls.Config, error) {
	config := new(tls.Config)
	if file := setting(signal, "CERTIFICATE"); file != "" {
		pem, _ := os.ReadFile(file)
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: no certificate can be read from %s", file)
		}
	}
	if file := setting(signal, "CLIENT_CERTIFICATE"); file != "" {
		cert, err := tls.LoadX509KeyPair(file, setting(signal, "CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

func (s *sender) send(ctx context.Context, batch proto.Message) error {
	if s.url == nil {
		return errNotFound
	}
	marshal, header := proto.Marshal, http.Header{"Content-Type": {"application/x-protobuf"}}
	if s.json {
		marshal, header["Content-Type"][0] = marshalJSON, "application/json"
	}
	body, err := marshal(batch)
	if err != nil {
		return err
	}
	if s.gzip {
		var compressed bytes.Buffer
		z := gzip.NewWriter(&compressed)
		_, _ = z.Write(body) // writing to a bytes.Buffer cannot fail
		z.Close()
		body, header["Content-Encoding"] = compressed.Bytes(), []string{"gzip"}
	}
	for name, value := range s.headers {
		header.Set(name, value)
	}
	response, err := s.Send(ctx, s.url.String(), header, body)
	if err == nil {
		err = s.responseError(response)
	}
	if err != nil {
		// The URL's user name and query are left out, as either may hold a token.
		return fmt.Errorf("send to %s://%s%s: %w", s.url.Scheme, s.url.Host, s.url.EscapedPath(), err)
	}
	return nil
}

// responseError returns nil if the collector accepted the whole batch, and otherwise the
// reason why it did not.
func (s *sender) responseError(response *httppost.Response) error {
	if response.Status == http.StatusNotFound {
		return errNotFound
	}
	// The responses for spans and for log records have the same field numbers, and differ
	// only in the name of one field, so one type decodes both.
	var reply collector.ExportTraceServiceResponse
	unmarshal, body := proto.Unmarshal, response.Body
	if s.json {
		unmarshal = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
		body = bytes.Replace(body, []byte(`"rejectedLogRecords"`), []byte(`"rejectedSpans"`), 1)
	}
	if response.Err() == nil && unmarshal(body, &reply) == nil && reply.GetPartialSuccess().GetRejectedSpans() > 0 {
		return fmt.Errorf("%d items were rejected: %s", reply.PartialSuccess.RejectedSpans, reply.PartialSuccess.ErrorMessage)
	}
	return response.Err()
}
