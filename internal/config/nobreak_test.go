package config

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestNoBreakSpacesAreKeptOnlyInsideQuotes(t *testing.T) {
	noBreak := strings.NewReplacer("_", "\u00a0") // so that the cases can be read
	for _, tt := range []struct{ name, text, want string }{
		{"indentation", "a:\n__b:_c", "a:\n  b: c"},
		{"double quotes", `a:_"b_c_"_`, `a: "b_c_" `},
		{"single quotes", `a:_'b_c_'_`, `a: 'b_c_' `},
		{"escaped double quote", `a:_["b\"_\\",_c]`, `a: ["b\"_\\", c]`},
		{"escaped single quote", `a:_['b''_\',_c,_'']`, `a: ['b''_\', c, '']`},
		{"several on a line", `a:_{"é_é":_'b_"',_c:_"d_'",_e:_f_g}`, `a: {"é_é": 'b_"', c: "d_'", e: f g}`},
		{"after an escape", `a:_["\u00e9\n_",_it's_plain,_'b_c']`, `a: ["\u00e9\n_", it's plain, 'b_c']`},
		{"quotes within a plain value", `when:_kind_==_"a_b"`, `when: kind == "a b"`},
		{"quotes within a comment", "#_it's\na:_'b_c'_#_\"d_e\"", "# it's\na: 'b_c' # \"d e\""},
		{"block scalar", "a:_|\n__'b_c'\nd:_'e_f'", "a: |\n  'b c'\nd: 'e_f'"},
		{"several lines", "a:_\"b_c\n__d_e\"\nf:_'g_h'", "a: \"b_c\n  d_e\"\nf: 'g_h'"},
		{"after a tag and a tab", "a:\t!!str_'b_c'\nd:_e", "a:\t!!str 'b_c'\nd: e"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			text, want := noBreak.Replace(tt.text), noBreak.Replace(tt.want)
			if got := replaceUnquotedNoBreakSpaces(text); got != want {
				t.Errorf("replaceUnquotedNoBreakSpaces(%q) = %q, want %q", text, got, want)
			}
		})
	}
}

func FuzzNoBreakSpaces(f *testing.F) {
	f.Add("a:\u00a0['b''\u00a0', \"c\\\"\n\u00a0d\"]")
	spaced := strings.NewReplacer("\u00a0", " ")
	f.Fuzz(func(t *testing.T, text string) {
		if got := replaceUnquotedNoBreakSpaces(text); utf8.ValidString(text) && spaced.Replace(got) != spaced.Replace(text) {
			t.Errorf("replaceUnquotedNoBreakSpaces(%q) = %q, want only no-break spaces changed", text, got)
		}
	})
}
