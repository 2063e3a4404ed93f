package index

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/sys/lazyregexp"
)

// A whereBuilder collects the conditions on "_events e", all of which must hold, and
// their arguments. It keeps the first error in err.
type whereBuilder struct {
	ix         *Index
	conditions []string
	args       []any
	err        error
}

// where translates f into the text after WHERE in a query on "_events e", with its ORDER
// BY and LIMIT, and returns that with its arguments.
func (ix *Index) where(f Filter) (string, []any, error) {
	if err := f.Check(); err != nil {
		return "", nil, err
	}
	// The ids that are looked up below would miss events that a live index adds later, so
	// the query stops at the last event there is now.
	last, err := ix.queryInts("SELECT max(seq) FROM _events", nil)
	if err != nil {
		return "", nil, err
	}
	w, sum := &whereBuilder{ix: ix, conditions: []string{fmt.Sprint("+e.seq <= ", last[0])}}, ix.Summary()
	add := func(when bool, condition string, arg any) {
		if when {
			w.anyOf(w.bind(condition, arg))
		}
	}
	classes := &whereBuilder{}
	for column, values := range map[string][]string{"kind": f.Kinds, "op": f.Ops, "cause": f.Causes} {
		if len(values) > 0 {
			classes.anyOf(classes.bind("lower("+column+") IN (SELECT lower(value) FROM json_each(?))", values))
		}
	}
	if f.ExcludesChangeEvents() {
		w.anyOf("+e.class NOT IN (SELECT id FROM _classes WHERE kind = 'change')")
	}
	if f.Call != "" {
		classes.anyOf(classes.bind("call = ?", f.Call))
	}
	if len(classes.conditions) > 0 {
		w.anyOf(w.classCondition(strings.Join(classes.conditions, " AND "), classes.args...)...)
	}
	add(f.Proc != 0, "e.proc = ?", f.Proc)
	add(f.Seqs != nil, "e.seq IN (SELECT value FROM json_each(?))", f.Seqs)
	since, until := f.Span(sum.Start)
	add(f.Since != "", "e.time >= ?", int64(since))
	add(f.Until != "", "e.time <= ?", int64(until))
	if f.Target != "" {
		w.anyOf(w.textConditions(globSearch(f.Globs(sum.Home, sum.Workspace)), "target", "dest", "host")...)
	}
	if f.Exact != "" {
		w.anyOf(w.textConditions(textSearch{stringPool, "text = ?", []string{f.Exact}, [][]string{{f.Exact}}}, "target", "dest", "host")...)
	}
	w.addPeerFilter(f.Peer)
	if f.Contains != "" {
		w.anyOf(w.containsConditions(f.Contains)...)
	}
	w.addFileFilter(f.Files)
	return fmt.Sprintf("%s ORDER BY e.seq LIMIT %d", strings.Join(w.conditions, " AND "), cmp.Or(f.Limit, -1)), w.args, w.err
}

// bind adds arg to the arguments, and returns sql with every ? replaced by its
// parameter.
func (w *whereBuilder) bind(sql string, arg any) string {
	w.args = append(w.args, arg)
	return strings.ReplaceAll(sql, "?", fmt.Sprint("?", len(w.args)))
}

// anyOf adds the condition that one of the alternatives holds. With none, nothing matches.
func (w *whereBuilder) anyOf(alternatives ...string) {
	w.conditions = append(w.conditions, "("+cmp.Or(strings.Join(alternatives, " OR "), "0")+")")
}

// A textSearch selects the texts of a pool that match any of some patterns.
type textSearch struct {
	pool
	test     string // an SQL condition on the column text, with ? for the pattern
	patterns []string
	words    [][]string // for each pattern, the literal parts that a matching text must contain
}

var wildcard = lazyregexp.New(`\[\^?\]?[^\]]*\]|[*?]`)

func globSearch(patterns []string) textSearch {
	s := textSearch{pool: stringPool, test: "text GLOB ?", patterns: patterns}
	for _, pattern := range patterns {
		s.words = append(s.words, wildcard().Split(pattern+textEnd, -1))
	}
	return s
}

func (s textSearch) condition(w *whereBuilder) string {
	var tests []string
	for _, pattern := range s.patterns {
		tests = append(tests, w.bind(s.test, pattern))
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// maxMatches is the most texts or events that a query looks up through an SQL index.
// With more matches it is quicker to scan the events in order, since a LIMIT ends the
// scan early. A unary + before a column makes SQLite scan.
const maxMatches = 20_000

// textConditions returns, for each column, the condition that it refers to a text that s
// selects. It returns none if there is no such text.
func (w *whereBuilder) textConditions(s textSearch, columns ...string) (conditions []string) {
	ids, err := w.ix.findTexts(s, maxMatches)
	if w.err = cmp.Or(w.err, err); len(ids) == 0 {
		return nil
	}
	var test string
	if len(ids) < maxMatches {
		test = w.bind("e.COLUMN IN (SELECT value FROM json_each(?))", ids)
	} else {
		test = fmt.Sprintf("+e.COLUMN >= %d AND (SELECT %s FROM %s WHERE id = e.COLUMN)", ids[0], s.condition(w), s.pool)
	}
	for _, column := range columns {
		conditions = append(conditions, strings.ReplaceAll(test, "COLUMN", column))
	}
	return conditions
}

// findTexts returns, in order, the ids of the first limit texts that s selects.
func (ix *Index) findTexts(s textSearch, limit int) ([]int64, error) {
	blocks, err := ix.candidateBlocks(s.pool, s.words)
	if err != nil {
		return nil, err
	}
	w := &whereBuilder{args: []any{blocks}}
	query := fmt.Sprintf("SELECT p.id FROM json_each(?1) b CROSS JOIN %s p ON p.id >= b.value AND p.id < b.value + %d WHERE %s LIMIT %d",
		s.pool, blockSize, s.condition(w), limit)
	return ix.queryInts(query, w.args)
}

// containsConditions returns a condition for each column in which an event may contain
// text.
func (w *whereBuilder) containsConditions(text string) []string {
	const like = ` LIKE ? ESCAPE '\'`
	pattern := "%" + strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace(text) + "%"
	conditions := w.textConditions(textSearch{stringPool, "text" + like, []string{pattern}, [][]string{{text}}}, "target", "typed", "dest", "host")

	// The Bloom filters hold raw JSON, so the words are split at the characters that JSON
	// escapes, and at spaces, which may stand for the boundary between two arguments.
	words := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r == '"' || r == '\\' })
	const inJSON = `EXISTS (SELECT 1 FROM json_tree(text) WHERE type = 'text' AND atom` + like + `)
		OR (SELECT group_concat(value, ' ') FROM json_each(text, '$.argv'))` + like
	conditions = append(conditions, w.textConditions(textSearch{extraPool, inJSON, []string{pattern}, [][]string{words}}, "extra")...)
	return append(conditions, w.classCondition("error"+like+" OR call"+like, pattern, pattern)...)
}

// classCondition returns the condition that an event's class passes an SQL test. It
// returns none if no class does.
func (w *whereBuilder) classCondition(test string, args ...any) []string {
	var ids []int64
	var events int64
	err := w.ix.each("SELECT id, events FROM _classes WHERE "+test, args, func(row *sqlite3.Stmt) error {
		ids, events = append(ids, row.ColumnInt64(0)), events+row.ColumnInt64(1)
		return nil
	})
	if w.err = cmp.Or(w.err, err); len(ids) == 0 {
		return nil
	}
	condition := w.bind("e.class IN (SELECT value FROM json_each(?))", ids)
	if events >= maxMatches {
		condition = "+" + condition
	}
	return []string{condition}
}
