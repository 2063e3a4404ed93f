package harness

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
)

// Relay reads each request's whole body before proxy forwards it. A ReverseProxy
// that streams the body sometimes truncates the reply: the server closes the body at
// the reply's first byte, while the proxy is still reading it.
func Relay(proxy *httputil.ReverseProxy) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
