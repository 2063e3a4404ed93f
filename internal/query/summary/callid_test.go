package summary

import (
	"maps"
	"testing"

	"tattle/internal/analysis/story"
)

func TestShortCallIDs(t *testing.T) {
	want := map[string]string{
		"toolu_01ABCDEFGH": "CDEFGH", "call_4": "call_4", "call_12": "call_12", "c": "c", "ids-éééééé": "éééééé",
		"one-same-ending": "one-same-ending", "two-same-ending": "two-same-ending", "ends-like-toolu_": "ends-like-toolu_",
	}
	var sum Run
	for id := range want {
		var c story.Call
		c.ID = id
		sum.Calls = append(sum.Calls, Call{Call: c})
	}
	if got := sum.ShortCallIDs(); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
