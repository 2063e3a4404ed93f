//go:build full

package fleet

import (
	"os"

	"tattle/test/sample"
)

// testDamage ships one run that is damaged from the start, and one that loses events which
// the database already has.
func testDamage(u *user, url string, create []string) {
	t := u.t
	u.ok(create...)
	cut := sample.Report(t, u.store).Dir + "/journal.jsonl.zst"
	info, err := os.Stat(cut)
	must(t, err)
	must(t, os.Truncate(cut, info.Size()-20))
	live := sample.Begin(t, u.store, "live", sample.Start)
	live.Flush()
	u.ok("ship", "--to", url)
	live.Abandon()
	must(t, os.WriteFile(live.Dir+"/journal.jsonl", []byte(`{"seq":1,"kind":"run","op":"start","name":"live","id":"`+live.ID+`"}`+"\n"+`{"block":"0"}`+"\n"), 0o600))
	u.ok("ship", "--to", url)

	u.checkSameFromFleet(url, "query", "report", "--json")
	for _, run := range []string{"report", live.ID} {
		want := jsonFields(t, u.ok("view", run, "--json"), "state", "complete", "damage")
		checkEqual(t, "view of "+run, jsonFields(t, u.ok("view", run, "--json", "--fleet", url), "state", "complete", "damage"), want)
		u.exits(0, "the journal is damaged", "query", run, "--fleet", url)
	}
	checkEqual(t, "runs", jsonFields(t, u.ok("runs", "--json", "--fleet", url), "complete"), []string{"false", "false"})
}
