package catalog

import (
	"encoding/json"
	"strings"

	"tattle/internal/catalog/agents"
)

// An Edit is a change to a file's text that a call's arguments spell out.
type Edit struct {
	Old, New string
	Whole    bool // New replaces all that the file held, which the arguments do not give
	Each     bool // it is made wherever Old occurs
}

// editKeys drops what differs between old_string, oldString and old-string.
var editKeys = strings.NewReplacer("_", "", "-", "")

// ReadEdits returns the edits in a tool call's arguments: replacements, whole contents, and
// patches in Codex's format.
func ReadEdits(raw json.RawMessage) []Edit {
	var value any
	if json.Unmarshal(raw, &value) != nil {
		return nil
	}
	if text, ok := value.(string); ok {
		for _, read := range agents.ScriptReaders {
			if script := read(text, argumentKeys().command.MatchString); script != nil {
				var literals []any
				for _, s := range script.Strings {
					literals = append(literals, s.Value)
				}
				return editsIn(literals)
			}
		}
	}
	return editsIn(value)
}

func editsIn(value any) (edits []Edit) {
	switch value := value.(type) {
	case string:
		for _, hunk := range agents.CodexHunks(value) {
			edits = append(edits, Edit{Old: hunk.Old, New: hunk.New, Whole: hunk.Deletes})
		}
	case []any:
		for _, item := range value {
			edits = append(edits, editsIn(item)...)
		}
	case map[string]any:
		var edit Edit
		var hasOld, hasNew bool
		for key, item := range value {
			text, isText := item.(string)
			switch editKeys.Replace(strings.ToLower(key)) {
			case "oldstring", "oldstr", "oldtext":
				edit.Old, hasOld = text, isText
			case "newstring", "newstr", "newtext":
				edit.New, hasNew = text, isText
			case "content", "contents", "filetext":
				edit.New, hasNew, edit.Whole = text, isText, isText
			case "replaceall", "allowmultiple":
				edit.Each = item == true
			default:
				edits = append(edits, editsIn(item)...)
			}
		}
		if hasNew && hasOld != edit.Whole {
			return []Edit{edit}
		}
	}
	return edits
}
