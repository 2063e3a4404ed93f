package findings

import "testing"

func TestMentions(t *testing.T) {
	for _, tt := range []struct {
		name, text string
		want       bool
	}{
		{"argument", "cat .env", true},
		{"end of a path", "@./.env", true},
		{"before a full stop", "see .env.", true},
		{"quoted", "open('.env')", true},
		{"with an extension", ".env.example", false},
		{"as an extension", "process.env", false},
		{"start of a word", ".environment", false},
		{"empty text", "", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Mentions(tt.text, ".env"); got != tt.want {
				t.Errorf("Mentions(%q, \".env\"): got %v, want %v", tt.text, got, tt.want)
			}
		})
	}
}
