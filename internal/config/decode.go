package config

import (
	"encoding"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"tattle/internal/event"
)

// maxValues limits how many values a file's aliases can expand to.
const maxValues = MaxFileSize

// Decode merges YAML into the struct that into points to, following the tags
// that the package comment lists. Keys match in any case, with - for _.
// Invalid text gives an *Error.
func Decode(name string, data []byte, into any) error {
	docs, err := parse(name, data)
	if err != nil {
		return err
	}
	d := decoder{file: name, anchors: map[string]ast.Node{}}
	if c, ok := into.(*Config); ok {
		d.origins = &c.Origins
	}
	for _, doc := range docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if err := d.value(doc.Body, reflect.ValueOf(into).Elem(), field{name: "the file"}); err != nil {
			return err
		}
	}
	return nil
}

// A decoder fills Go values from the syntax tree of one file.
type decoder struct {
	file    string
	anchors map[string]ast.Node
	values  int      // decoded so far, counted against maxValues
	origins *Origins // nil unless a Config is decoded
}

// A field is one key of a mapping, as its tags describe it.
type field struct {
	reflect.StructField
	name            string
	enum            []string
	required, short bool
	allowList       bool
	path            string // the keys that lead to it, each after a dot
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" || f.Tag.Get("config") == "stored" {
			continue
		}
		enum := strings.Fields(f.Tag.Get("enum"))
		if f.Type == reflect.TypeFor[event.Category]() {
			for _, c := range event.Categories {
				enum = append(enum, string(c))
			}
		}
		role := f.Tag.Get("config")
		fields = append(fields, field{f, name, enum, role == "required", role == "short", role == "allowlist", ""})
	}
	return fields
}

func (d *decoder) at(n ast.Node) Position { return Position{d.file, n.GetToken().Position.Line} }

// noteOrigin records where a key of the policy or of the run section, or a value in its list, was written.
func (d *decoder) noteOrigin(n ast.Node, f field, value string) {
	key, ok := strings.CutPrefix(f.path, ".policy.")
	if strings.HasPrefix(f.path, ".run.") {
		key, ok = f.path[1:], true
	}
	if ok && d.origins != nil {
		d.origins.Note(Entry{key, value}, d.at(n))
	}
}

// resolve follows anchors and aliases. It returns nil for a null.
func (d *decoder) resolve(n ast.Node) (ast.Node, error) {
	if d.values++; d.values > maxValues {
		return nil, d.at(n).Errorf("aliases expand to more than %d values", maxValues)
	}
	switch n := n.(type) {
	case *ast.AnchorNode:
		value, err := d.resolve(n.Value)
		d.anchors[n.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		value, ok := d.anchors[n.Value.GetToken().Value]
		if !ok {
			return nil, d.at(n).Errorf("YAML reads *%s as an alias: put it in quotes", n.Value.GetToken().Value)
		}
		return value, nil
	case *ast.TagNode:
		if !strings.HasPrefix(n.Start.Value, "!!") {
			return nil, d.at(n).Errorf("YAML reads %s as a tag: put the whole value in quotes", n.Start.Value)
		}
		return d.resolve(n.Value)
	case *ast.NullNode, *ast.CommentGroupNode:
		return nil, nil
	}
	return n, nil
}

// value decodes one node into v and validates it. A null leaves v unchanged.
func (d *decoder) value(raw ast.Node, v reflect.Value, f field) error {
	n, err := d.resolve(raw)
	if n == nil || err != nil {
		return err
	}
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.Struct:
		err = d.mapping(n, v, f)
	case reflect.Slice:
		err = d.list(n, v, f)
	default:
		err = d.scalar(n, v, f)
	}
	if checked, ok := v.Addr().Interface().(interface{ validate() error }); ok && err == nil {
		if err := checked.validate(); err != nil {
			return d.at(n).Errorf("%v", err)
		}
	}
	return err
}

// mapping decodes n into the struct v. parent is the field that holds it, for messages.
func (d *decoder) mapping(n ast.Node, v reflect.Value, parent field) error {
	if at := v.FieldByName("At"); at.IsValid() {
		at.Set(reflect.ValueOf(d.at(n)))
	}
	fields := fieldsOf(v.Type())
	var names []string
	for _, f := range fields {
		if _, isScalar := n.(ast.ScalarNode); isScalar && f.short {
			return d.value(n, v.FieldByIndex(f.Index), parent)
		}
		names = append(names, f.name)
	}
	pairs, err := d.pairs(n, 0)
	if err != nil {
		return err
	} else if pairs == nil {
		return d.at(n).Errorf("%s must hold keys and values (%s), as in \"%s: …\"", parent.name, strings.Join(names, ", "), names[0])
	}
	given := map[int]bool{}
	for _, pair := range pairs {
		key := strings.TrimSpace(pair.Key.GetToken().Value)
		i := slices.IndexFunc(names, func(name string) bool { return normalizeKey(name) == normalizeKey(key) })
		switch {
		case key == "$schema" || i >= 0 && given[i] && pair.merged:
			continue
		case i < 0:
			return d.at(pair.Key).Errorf("unknown key %q in %s: %s", key, parent.name, adviceForKey(v, key, names))
		case given[i]:
			return d.at(pair.Key).Errorf("the key %q is given twice", key)
		}
		given[i], fields[i].path = true, parent.path+"."+names[i]
		d.noteOrigin(pair.Key, fields[i], "")
		if err := d.value(pair.Value, v.FieldByIndex(fields[i].Index), fields[i]); err != nil {
			return err
		}
		if fields[i].allowList && v.FieldByIndex(fields[i].Index).IsNil() {
			return d.at(pair.Key).Errorf("%s has no value: write [] to allow nothing, or remove the key to allow everything", names[i])
		}
	}
	for _, f := range fields {
		if f.required && v.FieldByIndex(f.Index).IsZero() {
			return d.at(n).Errorf("%q is missing from %s. %s", f.name, parent.name, f.Tag.Get("doc"))
		}
	}
	return nil
}

// adviceForKey says what to write in place of a key that the struct v lacks.
func adviceForKey(v reflect.Value, key string, names []string) string {
	if section, ok := v.Addr().Interface().(interface{ elsewhere() map[string]string }); ok {
		for name, advice := range section.elsewhere() {
			if normalizeKey(name) == normalizeKey(key) {
				return advice
			}
		}
	}
	return Suggest(key, names)
}

var keySeparators = strings.NewReplacer("_", "", "-", "", " ", "")

func normalizeKey(key string) string { return keySeparators.Replace(strings.ToLower(key)) }

type pair struct {
	*ast.MappingValueNode
	merged bool // it came through a merge key (<<), so the mapping's own member overrides it
}

// pairs lists a mapping's own members and then the merged ones. It returns nil
// for anything but a mapping.
func (d *decoder) pairs(n ast.Node, depth int) ([]pair, error) {
	m, ok := n.(*ast.MappingNode)
	if !ok || depth > maxDepth {
		return nil, nil
	}
	own, merged := []pair{}, []pair{}
	for _, member := range m.Values {
		if !member.Key.IsMergeKey() {
			own = append(own, pair{member, depth > 0})
			continue
		}
		source, err := d.resolve(member.Value)
		if err != nil {
			return nil, err
		}
		more, err := d.pairs(source, depth+1)
		if err != nil {
			return nil, err
		} else if more == nil {
			return nil, d.at(member).Errorf("<< takes the alias of one mapping")
		}
		merged = append(merged, more...)
	}
	return append(own, merged...), nil
}

// list appends to v. A lone value is a list of one.
func (d *decoder) list(n ast.Node, v reflect.Value, f field) error {
	items := []ast.Node{n}
	if sequence, ok := n.(*ast.SequenceNode); ok {
		items = sequence.Values
	}
	if v.IsNil() {
		v.Set(reflect.MakeSlice(v.Type(), 0, len(items)))
	}
	f.name = "an entry of " + f.name
	for _, item := range items {
		value := reflect.New(v.Type().Elem()).Elem()
		if item.GetToken().Value == "~" && value.Kind() == reflect.String {
			value.SetString("~") // YAML's null, but meant as the home directory
		} else if err := d.value(item, value, f); err != nil {
			return err
		}
		if value.IsZero() && !value.CanUint() {
			return d.at(item).Errorf("%s is empty", f.name)
		}
		if value.Kind() == reflect.String {
			d.noteOrigin(item, f, value.String())
		}
		v.Set(reflect.Append(v, value))
	}
	return nil
}

func (d *decoder) scalar(n ast.Node, v reflect.Value, f field) error {
	text, isScalar := scalarText(n)
	if !isScalar {
		return d.at(n).Errorf("%s must be a single value; quote it if it holds a colon or a bracket", f.name)
	}
	if block, ok := n.(*ast.LiteralNode); ok {
		text = strings.TrimRight(block.Value.Value, "\n")
	}
	if custom, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := custom.UnmarshalText([]byte(text)); err != nil {
			return d.at(n).Errorf("%s: %v", f.name, err)
		}
		return nil
	}
	word := strings.ToLower(strings.TrimSpace(text))
	switch {
	case len(f.enum) > 0 && !slices.Contains(f.enum, word):
		return d.at(n).Errorf("%s cannot be %q: %s", f.name, text, Suggest(word, f.enum))
	case len(f.enum) > 0:
		v.SetString(word)
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		i := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, word)
		if i < 0 {
			return d.at(n).Errorf("%s must be true or false, not %q", f.name, text)
		}
		v.SetBool(i%2 == 1)
	case !setNumber(v, word):
		return d.at(n).Errorf("%s cannot be %q: write a number from 0 that fits, in plain digits", f.name, text)
	}
	return nil
}

// scalarText returns the text of a scalar. A colon with no space after it is part of the text, but
// in {allow: [example.com:443]} the parser takes it for the end of a key.
func scalarText(n ast.Node) (text string, isScalar bool) {
	if m, ok := n.(*ast.MappingNode); ok && len(m.Values) == 1 && m.Start.Type != token.MappingStartType {
		colon, value := m.Values[0].Start, m.Values[0].Value.GetToken()
		if value.Type == token.IntegerType && value.Position.Line == colon.Position.Line && value.Position.Column == colon.Position.Column+1 {
			return m.Values[0].Key.GetToken().Value + ":" + value.Value, true
		}
	}
	_, isScalar = n.(ast.ScalarNode)
	return n.GetToken().Value, isScalar
}

// setNumber parses text into v, and reports whether it is a non-negative number that fits.
func setNumber(v reflect.Value, text string) bool {
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	switch {
	case err != nil || !(n >= 0 && n < 1<<53):
		return false
	case v.CanFloat():
		v.SetFloat(n)
	case n == math.Trunc(n) && v.CanInt() && !v.OverflowInt(int64(n)):
		v.SetInt(int64(n))
	case n == math.Trunc(n) && v.CanUint() && !v.OverflowUint(uint64(n)):
		v.SetUint(uint64(n))
	default:
		return false
	}
	return true
}
