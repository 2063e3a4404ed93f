package index

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// A clause gathers the conditions on _events e, and their arguments.
type clause struct {
	ix         *Index
	conditions []string
	args       []any
	err        error
}

// where returns the condition on _events e, followed by its order and limit.
func (ix *Index) where(f Filter) (string, []any, error) {
	if err := f.Check(); err != nil {
		return "", nil, err
	}
	// A live index grows, and the look-ups below know nothing of later events.
	last, err := ix.numbers("SELECT max(seq) FROM _events", nil)
	if err != nil {
		return "", nil, err
	}
	c, d := &clause{ix: ix, conditions: []string{fmt.Sprint("+e.seq <= ", last[0])}}, ix.Digest()
	add := func(when bool, condition string, arg any) {
		if when {
			c.anyOf(c.bind(condition, arg))
		}
	}
	shapes := &clause{}
	for column, values := range map[string][]string{"kind": f.Kinds, "op": f.Ops, "cause": f.Causes} {
		if len(values) > 0 {
			shapes.anyOf(shapes.bind("lower("+column+") IN (SELECT lower(value) FROM json_each(?))", values))
		}
	}
	if f.Call != "" {
		shapes.anyOf(shapes.bind("call = ?", f.Call))
	}
	if len(shapes.conditions) > 0 {
		c.anyOf(c.shaped(strings.Join(shapes.conditions, " AND "), shapes.args...)...)
	}
	add(f.Proc != 0, "e.proc = ?", f.Proc)
	add(f.Seqs != nil, "e.seq IN (SELECT value FROM json_each(?))", f.Seqs)
	since, until := f.Span(d.Start)
	add(f.Since != "", "e.time >= ?", int64(since))
	add(f.Until != "", "e.time <= ?", int64(until))
	if f.Target != "" {
		c.anyOf(c.refer(globSearch(f.Globs(d.Home, d.Workspace)), "target", "dest", "host")...)
	}
	if f.Exact != "" {
		c.anyOf(c.refer(search{stringPool, "text = ?", []string{f.Exact}, [][]string{{f.Exact}}}, "target", "dest", "host")...)
	}
	if f.Contains != "" {
		c.anyOf(c.containing(f.Contains)...)
	}
	return fmt.Sprintf("%s ORDER BY e.seq LIMIT %d", strings.Join(c.conditions, " AND "), cmp.Or(f.Limit, -1)), c.args, c.err
}

// bind makes every ? in sql stand for arg.
func (c *clause) bind(sql string, arg any) string {
	c.args = append(c.args, arg)
	return strings.ReplaceAll(sql, "?", fmt.Sprint("?", len(c.args)))
}

func (c *clause) anyOf(alternatives ...string) {
	c.conditions = append(c.conditions, "("+cmp.Or(strings.Join(alternatives, " OR "), "0")+")")
}

// A search selects the texts of a pool that pass a test with any of some patterns.
type search struct {
	pool
	test     string // of the column text, with ? for the pattern
	patterns []string
	words    [][]string // for each pattern, what a text must hold to match it
}

var wildcard = regexp.MustCompile(`\[\^?\]?[^\]]*\]|[*?]`)

func globSearch(patterns []string) search {
	s := search{pool: stringPool, test: "text GLOB ?", patterns: patterns}
	for _, pattern := range patterns {
		s.words = append(s.words, wildcard.Split(pattern+textEnd, -1))
	}
	return s
}

func (s search) condition(c *clause) string {
	var tests []string
	for _, pattern := range s.patterns {
		tests = append(tests, c.bind(s.test, pattern))
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// maxMatches is how many texts or events are looked up in an index. Past that it is
// quicker to go through the events in order, which a limit cuts short. A + before
// a column makes SQLite do so.
const maxMatches = 20_000

// refer returns, for each column, the condition that it refers to a text that s
// selects. It returns none if there is no such text.
func (c *clause) refer(s search, columns ...string) (conditions []string) {
	ids, err := c.ix.find(s, maxMatches)
	if c.err = cmp.Or(c.err, err); len(ids) == 0 {
		return nil
	}
	var test string
	if len(ids) < maxMatches {
		test = c.bind("e.COLUMN IN (SELECT value FROM json_each(?))", ids)
	} else {
		test = fmt.Sprintf("+e.COLUMN >= %d AND (SELECT %s FROM %s WHERE id = e.COLUMN)", ids[0], s.condition(c), s.pool)
	}
	for _, column := range columns {
		conditions = append(conditions, strings.ReplaceAll(test, "COLUMN", column))
	}
	return conditions
}

// find returns the ids of the first texts that s selects, in order.
func (ix *Index) find(s search, limit int) ([]int64, error) {
	blocks, err := ix.blocks(s.pool, s.words)
	if err != nil {
		return nil, err
	}
	c := &clause{args: []any{blocks}}
	query := fmt.Sprintf("SELECT p.id FROM json_each(?1) b CROSS JOIN %s p ON p.id >= b.value AND p.id < b.value + %d WHERE %s LIMIT %d",
		s.pool, blockTexts, s.condition(c), limit)
	return ix.numbers(query, c.args)
}

// containing returns a condition for each place in which an event may have text.
func (c *clause) containing(text string) []string {
	const holds = ` LIKE ? ESCAPE '\'`
	pattern := "%" + strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace(text) + "%"
	conditions := c.refer(search{stringPool, "text" + holds, []string{pattern}, [][]string{{text}}}, "target", "typed", "dest", "host")

	// JSON escapes these, and a space may stand for the end of an argument.
	words := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r == '"' || r == '\\' })
	const inJSON = `EXISTS (SELECT 1 FROM json_tree(text) WHERE type = 'text' AND atom` + holds + `)
		OR (SELECT group_concat(value, ' ') FROM json_each(text, '$.argv'))` + holds
	conditions = append(conditions, c.refer(search{restPool, inJSON, []string{pattern}, [][]string{words}}, "rest")...)
	return append(conditions, c.shaped("error"+holds+" OR call"+holds, pattern, pattern)...)
}

// shaped returns the condition that an event's shape passes a test, or none if no shape does.
func (c *clause) shaped(test string, args ...any) []string {
	var ids []int64
	var events int64
	err := c.ix.each("SELECT id, events FROM _shapes WHERE "+test, args, func(row *sqlite3.Stmt) error {
		ids, events = append(ids, row.ColumnInt64(0)), events+row.ColumnInt64(1)
		return nil
	})
	if c.err = cmp.Or(c.err, err); len(ids) == 0 {
		return nil
	}
	condition := c.bind("e.shape IN (SELECT value FROM json_each(?))", ids)
	if events >= maxMatches {
		condition = "+" + condition
	}
	return []string{condition}
}
