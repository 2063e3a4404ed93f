package pipeline

import (
	"tattle/internal/catalog"
	"tattle/internal/event"
)

// isRoutineRead reports whether e only reads installed software, and so says nothing
// about the user. A read that was denied is never routine.
func isRoutineRead(e *event.Event, home, workspace string) bool {
	isRead := e.Kind == event.File && (e.Op == event.Read || e.Op == event.List)
	denied := e.Blocked || e.Error != "" && e.Error != "ENOENT"
	return isRead && !denied && catalog.IsRoutineRead(e.Target, home, workspace)
}
