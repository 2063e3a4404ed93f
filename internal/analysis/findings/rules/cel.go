package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/analysis/findings"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/lazyregexp"
)

// A variable is a name that an expression can use.
type variable struct {
	celType *cel.Type
	value   func(*event.Attributed) any
	slow    bool // the time to compute the value grows with the event
}

// celScope is a run's CEL environment, and the activation for its current event.
type celScope struct {
	env       *cel.Env
	variables map[string]variable
	event     *event.Attributed
	// values holds the slow variables that the current evaluation has used, since a loop
	// may use one many times and CEL counts each use as one step.
	values map[string]any
}

func (s *celScope) ResolveName(name string) (any, bool) {
	v, ok := s.variables[name]
	if !ok {
		return nil, false
	}
	if !v.slow {
		return v.value(s.event), true
	}
	if s.values[name] == nil {
		s.values[name] = v.value(s.event)
	}
	return s.values[name], true
}

func (s *celScope) Parent() cel.Activation { return nil }

func newCELScope(run *findings.RunContext) (*celScope, error) {
	s := &celScope{variables: map[string]variable{}, values: map[string]any{}}
	for _, f := range event.Fields {
		s.variables[f.Name] = fieldVariable(f)
	}
	text := func(value func(*event.Attributed) string) variable {
		return variable{celType: cel.StringType, value: func(e *event.Attributed) any { return types.String(value(e)) }}
	}
	s.variables["home"] = text(func(*event.Attributed) string { return run.Roots.Home })
	s.variables["workspace"] = text(func(*event.Attributed) string { return run.Roots.Workspace })
	s.variables["program"] = text(func(e *event.Attributed) string { return run.Program(e.Proc).Name })
	command := text(func(e *event.Attributed) string { return strings.Join(run.Program(e.Proc).Exec.Argv, " ") })
	command.slow = true
	s.variables["command"] = command
	s.variables["changed"] = variable{celType: cel.ListType(cel.StringType), value: func(e *event.Attributed) any { return changedPaths(e.Event) }}

	options := []cel.EnvOption{ext.Strings(), cel.CrossTypeNumericComparisons(true), cel.ASTValidators(cel.ValidateRegexLiterals()), globFunction(run.Roots, run.Config.Links), globCost()}
	for name, v := range s.variables {
		options = append(options, cel.Variable(name, v.celType))
	}
	var err error
	s.env, err = cel.NewEnv(options...)
	return s, err
}

// changedPaths returns the paths that an action changes, or makes a real attempt to.
func changedPaths(e *event.Event) []string {
	if failedWithoutEffect(e) && !e.Blocked {
		return nil
	}
	return e.ChangedPaths()
}

func fieldVariable(f event.Field) variable {
	switch t := f.Type; {
	case t == reflect.TypeFor[event.Time]():
		return variable{celType: cel.TimestampType, value: func(e *event.Attributed) any { return event.Time(f.Of(e).Int()).Wall() }}
	case t.Kind() == reflect.String:
		return variable{celType: cel.StringType, value: func(e *event.Attributed) any { return types.String(f.Of(e).String()) }}
	case t.Kind() == reflect.Bool:
		return variable{celType: cel.BoolType, value: func(e *event.Attributed) any { return types.Bool(f.Of(e).Bool()) }}
	case t.Kind() == reflect.Int || t.Kind() == reflect.Int64 || t == reflect.TypeFor[*int]():
		return variable{celType: cel.IntType, value: func(e *event.Attributed) any {
			if v := reflect.Indirect(f.Of(e)); v.IsValid() {
				return types.Int(v.Int())
			}
			return types.IntZero
		}}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String:
		return variable{celType: cel.ListType(cel.StringType), value: func(e *event.Attributed) any { return f.Of(e).Interface() }}
	}
	// An expression sees a nested value as its JSON form.
	var empty any = map[string]any{}
	if f.Type.Kind() == reflect.Slice && f.Type != reflect.TypeFor[json.RawMessage]() {
		empty = []any{}
	}
	return variable{celType: cel.DynType, slow: true, value: func(e *event.Attributed) any {
		var value any
		if f.Of(e).IsZero() {
			return empty
		}
		if text, err := json.Marshal(f.Of(e).Interface()); err != nil || json.Unmarshal(text, &value) != nil {
			return empty
		}
		return value
	}}
}

// maxGlobs bounds the cache of compiled patterns, since an expression can compute its
// pattern from the event.
const maxGlobs = 256

const globOverload = "string_glob_string"

// globFunction declares path.glob(pattern), which matches as a policy's paths do.
func globFunction(roots policy.Roots, links map[config.Path][]config.Path) cel.EnvOption {
	compiled, _ := simplelru.NewLRU[types.String, policy.Globs](maxGlobs, nil) // fails only if the size is not positive
	return cel.Function("glob", cel.MemberOverload(globOverload, []*cel.Type{cel.StringType, cel.StringType}, cel.BoolType,
		cel.BinaryBinding(func(name, pattern ref.Val) ref.Val {
			text := pattern.(types.String)
			g, ok := compiled.Get(text)
			if !ok {
				g = policy.CompileGlobs(roots, append([]config.Path{config.Path(text)}, links[config.Path(text)]...))
				compiled.Add(text, g)
			}
			return types.Bool(g.Match(string(name.(types.String))))
		})))
}

// compile returns the expression as a test of an event.
func (s *celScope) compile(when config.When) (userTest, error) {
	parsed, issues := s.env.Parse(when.CEL)
	if issues.Err() != nil {
		return nil, s.explain(issues.Errors()[0], when.CEL)
	}
	if err := checkMapKeys(parsed); err != nil {
		return nil, err
	}
	checked, issues := s.env.Check(parsed)
	if issues.Err() != nil {
		return nil, s.explain(issues.Errors()[0], when.CEL)
	}
	if out := checked.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("when must be true or false, but this is a %s: compare it with something", out)
	}
	if err := checkEnumValues(checked); err != nil {
		return nil, err
	}
	// A stored run must open whatever its rules, so only maxCost applies to them.
	if !when.At.IsStored() {
		if err := checkCost(s.env, checked); err != nil {
			return nil, err
		}
	}
	program, err := s.env.Program(checked, append(costLimit(s.env, checked), cel.EvalOptions(cel.OptOptimize))...)
	return func(e *event.Attributed) (bool, error) {
		s.event = e
		clear(s.values)
		out, _, err := program.Eval(s)
		if err == nil && out.Type() != types.BoolType {
			err = fmt.Errorf("it gave a %s, and not true or false", out.Type().TypeName())
		}
		return out == types.True, err
	}, err
}

var undeclared = lazyregexp.New(`^undeclared reference to '(\w+)'`)

// explain turns a compiler error into one that says what the user may have meant.
func (s *celScope) explain(issue *cel.Error, source string) error {
	if m := undeclared().FindStringSubmatch(issue.Message); m != nil {
		if strings.Contains(source, m[1]+"(") {
			return fmt.Errorf("unknown function %q: %s", m[1], config.Suggest(m[1], []string{"contains", "startsWith", "endsWith", "matches", "glob", "exists", "all", "size"}))
		}
		return fmt.Errorf("unknown field %q: %s (text needs quotes)", m[1], config.Suggest(m[1], slices.Sorted(maps.Keys(s.variables))))
	}
	message, _, _ := strings.Cut(issue.Message, " expecting {")
	return fmt.Errorf("%s, at column %d of `%s`", message, max(issue.Location.Column(), 0)+1, excerpt(strings.Join(strings.Fields(source), " ")))
}

// enumValues lists the possible values of each field that has a fixed set of them.
func enumValues() map[string][]string {
	words := map[string][]string{
		"cause": {"", string(event.ByCall), string(event.ByHousekeeping), string(event.Unexplained), string(event.Unknown)},
		"op":    {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE"},
	}
	for _, kind := range slices.Sorted(maps.Keys(event.Ops)) {
		words["kind"] = append(words["kind"], string(kind))
		for _, op := range event.Ops[kind] {
			words["op"] = append(words["op"], string(op))
		}
	}
	return words
}

// checkEnumValues rejects a comparison that can never be true, such as kind == "network".
func checkEnumValues(checked *cel.Ast) error {
	var errs []error
	known := enumValues()
	ast.PreOrderVisit(checked.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind || !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, e.AsCall().FunctionName()) {
			return
		}
		field, values := e.AsCall().Args()[0].AsIdent(), e.AsCall().Args()[1:]
		if values[0].Kind() == ast.ListKind {
			values = values[0].AsList().Elements()
		}
		for _, value := range values {
			if word, ok := value.AsLiteral().(types.String); ok && known[field] != nil && !slices.Contains(known[field], string(word)) {
				errs = append(errs, fmt.Errorf("%s is never %q: %s", field, string(word), config.Suggest(string(word), known[field])))
			}
		}
	}))
	return errors.Join(errs...)
}
