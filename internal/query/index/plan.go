package index

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"tattle/internal/sys/lazyregexp"
)

// A need is the part of one view that a query across runs reads. To learn it, the query is
// prepared, and never run, against virtual tables: SQLite tells each what it would ask of it.
type need struct {
	viewSpec
	read  map[string]bool // columns
	scans [][]comparison  // a row is needed if it passes all the comparisons of any one scan
}

// A comparison tests a column against a constant.
type comparison struct {
	column, operator string
	value            any
}

var operators = map[sqlite3.IndexConstraintOp]string{
	sqlite3.INDEX_CONSTRAINT_EQ: "=", sqlite3.INDEX_CONSTRAINT_NE: "!=",
	sqlite3.INDEX_CONSTRAINT_LT: "<", sqlite3.INDEX_CONSTRAINT_LE: "<=",
	sqlite3.INDEX_CONSTRAINT_GT: ">", sqlite3.INDEX_CONSTRAINT_GE: ">=",
	sqlite3.INDEX_CONSTRAINT_LIKE: "LIKE", sqlite3.INDEX_CONSTRAINT_GLOB: "GLOB",
}

var outerJoin = lazyregexp.New(`(?s)\b(?:left|right|full)\b.*\bjoin\b`)

// plan returns what query needs of each view. It also finds the query's mistakes, before any
// run is read.
func plan(query string, views []viewSpec) ([]*need, error) {
	db, err := connect(":memory:")
	if err != nil {
		return nil, err
	}
	ix := &Index{db: db}
	defer ix.Close()
	var needs []*need
	for _, v := range views {
		n := &need{viewSpec: v, read: map[string]bool{}}
		needs = append(needs, n)
		//nolint:staticcheck // the method that replaces it needs Go 1.27
		err := sqlite3.CreateModule(db, v.name, nil, func(db *sqlite3.Conn, _, _, _ string, _ ...string) (*need, error) {
			return n, db.DeclareVTab("CREATE TABLE x (" + quoteColumns(v.columns) + ")")
		})
		if err != nil {
			return nil, err
		}
	}
	err = db.SetAuthorizer(func(action sqlite3.AuthorizerActionCode, table, column, schema, inner string) sqlite3.AuthorizerReturnCode {
		for _, n := range needs {
			if action == sqlite3.AUTH_READ && strings.EqualFold(n.name, table) {
				n.read[column] = true
			}
		}
		return authorizeReads(action, table, column, schema, inner)
	})
	if err != nil {
		return nil, err
	}
	stmt, err := ix.prepareOne(query)
	if err != nil {
		return nil, err
	}
	// The authorizer is not told of the columns that USING and NATURAL compare.
	query = strings.ToLower(query)
	for _, n := range needs {
		// SQLite also offers an outer join's ON terms to the side that keeps all its rows.
		if len(n.scans) > 0 && outerJoin().MatchString(query) {
			n.scans = [][]comparison{nil}
		}
		for _, column := range n.columns {
			if strings.Contains(query, "natural") || strings.Contains(query, "using") && strings.Contains(query, column) {
				n.read[column] = true
			}
		}
	}
	return needs, stmt.Close()
}

// BestIndex implements sqlite3.VTab. SQLite calls it at least once for each scan of the view.
func (n *need) BestIndex(info *sqlite3.IndexInfo) error {
	var scan []comparison
	for i, c := range info.Constraint {
		if !c.Usable || c.Column < 0 || operators[c.Op] == "" || info.Collation(i) != "BINARY" {
			continue
		}
		switch value, err := info.RHSValue(i); {
		case err != nil: // it is no constant
		case value.Type() == sqlite3.TEXT:
			scan = append(scan, comparison{n.columns[c.Column], operators[c.Op], value.Text()})
		case value.Type() == sqlite3.INTEGER:
			scan = append(scan, comparison{n.columns[c.Column], operators[c.Op], value.Int64()})
		}
	}
	if !slices.ContainsFunc(n.scans, func(other []comparison) bool { return slices.Equal(scan, other) }) {
		n.scans = append(n.scans, scan)
	}
	return nil
}

// Open implements sqlite3.VTab.
func (n *need) Open() (sqlite3.VTabCursor, error) { return nil, errors.ErrUnsupported }

// loaded returns the columns to load, of which the first is always run.
func (n *need) loaded() []string {
	return slices.DeleteFunc(slices.Clone(n.columns), func(column string) bool { return column != runColumn && !n.read[column] })
}

// condition returns the SQL condition for the rows of a run that are needed, with its
// arguments. It returns "" if none is.
func (n *need) condition(run string) (sql string, args []any) {
	var scans []string
	for _, scan := range n.scans {
		if slices.ContainsFunc(scan, func(c comparison) bool {
			id, isText := c.value.(string)
			return c.column == runColumn && c.operator == "=" && isText && id != run
		}) {
			continue
		}
		tests := []string{"1"}
		for _, c := range scan {
			if c.column != runColumn {
				tests, args = append(tests, fmt.Sprintf("%q %s ?", c.column, c.operator)), append(args, c.value)
			}
		}
		scans = append(scans, strings.Join(tests, " AND "))
	}
	return strings.Join(scans, " OR "), args
}

func quoteColumns(columns []string) string { return `"` + strings.Join(columns, `", "`) + `"` }
