package web

import (
	"crypto/sha256"
	_ "embed" // for the built page
	"encoding/base64"
	"fmt"
	"io"
)

//go:generate npm --prefix page ci --silent --ignore-scripts
//go:generate npm --prefix page run build

var (
	//go:embed dist/page.js
	script string
	//go:embed dist/page.css
	style string
)

// contentSecurityPolicy allows only the page's own script and style sheet, by their
// hashes, and connections to connect. Its Trusted Types directives make the browser
// refuse any text that is assigned as markup.
func contentSecurityPolicy(connect string) string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; connect-src %s; "+
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
		hash(script), hash(style), connect)
}

// writePage writes the HTML page. snapshot is empty for a served page and base64 for an
// exported one, so nothing from a run is ever parsed as HTML.
func writePage(w io.Writer, connect, snapshot string) error {
	_, err := fmt.Fprintf(w, `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="%s">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tattle</title>
<link rel="icon" href="data:image/svg+xml,%%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 2 2'%%3E%%3Ccircle cx='1' cy='1' r='.8' fill='%%23e8590c'/%%3E%%3C/svg%%3E">
<style>%s</style>
<noscript>This page needs JavaScript.</noscript>
<div id="app"></div>
<script type="text/plain" id="snapshot">%s</script>
<script>%s</script>
</html>
`, contentSecurityPolicy(connect), style, snapshot, script)
	return err
}
