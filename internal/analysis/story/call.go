package story

import (
	"encoding/json"
	"path"
	"slices"

	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// A Call is a model's request to use a tool, and what came of it.
type Call struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Agent     string          `json:"agent,omitempty"`
	Turn      int             `json:"turn,omitempty"`

	// Command is the shell text that it asks for, with one line for each of several.
	Command string `json:"command,omitempty"`
	// Paths lists the files that its arguments name, as they were written.
	Paths []string `json:"paths,omitempty"`
	Procs []int    `json:"procs,omitempty"` // the processes started for it, without their descendants

	// Exit is the status of its command, or nil if that is not known. It comes from the process
	// that ran the command, or else from what the agent told the model.
	Exit   *int   `json:"exit,omitempty"`
	Signal string `json:"signal,omitempty"` // that killed the command
	// HiddenFailure is a program of the command that failed although Exit is 0 or unknown, as
	// make does in `make | tail`.
	HiddenFailure *Failure `json:"hidden_failure,omitempty"`
	// Dirs has the first few working directories of the programs that Command names.
	Dirs []string `json:"-"`
	// NoMatch says that a search such as grep found nothing, and that no program failed.
	NoMatch bool `json:"-"`
	// Background says that one of Procs still ran when the model got the result.
	Background bool `json:"background,omitempty"`

	Result string `json:"result,omitempty"`
	// Failed says that the agent marked the result as an error, or that Exit was not 0 by then.
	Failed bool `json:"failed,omitempty"`

	Seq       int64      `json:"seq"`                  // of the event that made it
	ResultSeq int64      `json:"result_seq,omitempty"` // of the request that carried its result
	Start     event.Time `json:"start"`
	End       event.Time `json:"end,omitempty"` // 0 until a request carries its result, or moves on from a call in a reply's text

	// RunStart and RunEnd are when it really ran. The rest of the time from Start to End, it waited
	// for approval or for other calls. They come from Procs, or else from its actions, its MCP exchange
	// or its sub-agent. Both are 0 if there are none. RunEnd is 0 while it runs, and after End for a
	// Background call.
	RunStart event.Time `json:"run_start,omitempty"`
	RunEnd   event.Time `json:"run_end,omitempty"`
}

// A Failure is how one program ended.
type Failure struct {
	Program string `json:"program"`
	Exit    int    `json:"exit"`
	Signal  string `json:"signal,omitempty"`
	// Handled says that the command expects the failure, as in `a || b` or `if a; then b; fi`.
	Handled bool `json:"handled,omitempty"`
}

// A callState is what the story must remember of a call in order to keep it up to date.
type callState struct {
	*Call
	running    map[int]bool // those of Procs that have not ended
	lastActive event.Time   // of its latest action
	wrote      bool
	// takesCommands says that it has a Command, or is a script that may run one.
	takesCommands bool

	// programs has the names of the programs in Command, and last the one whose status the
	// command takes. handled has those that are a condition wherever they occur.
	programs map[string]bool
	handled  map[string]bool
	last     string
	// failure is the latest failure of one of programs, and failedArgv its command line.
	failure    *Failure
	failedArgv []string
}

// observeCallEvent updates the call that an action or an MCP message belongs to.
func (s *Story) observeCallEvent(e *event.Attributed) {
	if p := s.processes.Get(e.Proc); e.Kind == event.Process && p != nil && s.byCall[p.Call] != nil {
		s.observeProcess(s.byCall[p.Call], p, e)
	}
	// A repeat is counted some time after it happened.
	if c := s.byCall[e.Call]; c != nil && e.Count <= 1 {
		// An agent may look at a file, and then wait for approval to change it.
		if !c.wrote && e.ChangesFile() && len(c.Paths) > 0 && len(c.Procs) == 0 && c.End == 0 {
			c.wrote, c.RunStart = true, 0
		}
		c.noteActivity(e.Time)
	}
}

// noteActivity extends the running time of a call that has no process to tell it.
func (c *callState) noteActivity(at event.Time) {
	if len(c.Procs) > 0 || c.End != 0 {
		return
	}
	if c.lastActive = at; c.RunStart == 0 {
		c.RunStart = at
	}
}

// observeProcess applies a fork, exec or exit of p, which belongs to c.
func (s *Story) observeProcess(c *callState, p *proctable.Process, e *event.Attributed) {
	parent := s.processes.Get(p.Parent)
	isRoot := parent == nil || parent.Call != p.Call
	switch {
	case len(p.Execs) == 0:
	case e.Op == event.Exec && e.Error == "" && isRoot && len(p.Execs) == 1:
		if len(c.Procs) == 0 {
			c.RunStart, c.running = max(p.Start, c.Start), map[int]bool{}
		}
		c.Procs, c.running[p.Proc], c.RunEnd = append(c.Procs, p.Proc), true, 0
		c.Background = c.Background || c.End != 0
		c.setExit(nil, "")
	case e.Op == event.Exit && e.Exit != nil:
		// What a finished command has left running does not change its outcome.
		if (isRoot || shell.IsShell(parent.Exe)) && len(c.running) > 0 {
			c.noteProgramExit(p)
		}
		if !c.running[p.Proc] {
			return
		}
		if delete(c.running, p.Proc); len(c.running) == 0 {
			c.RunEnd = e.Time
		}
		if c.givesStatus(p, parent) {
			c.setExit(p.Exit, p.Signal)
		} else {
			c.setExit(c.Exit, c.Signal)
		}
	}
}

// givesStatus reports whether the exit status of p, one of Procs, is the command's. In a
// persistent shell p is only one program of the command, and must be its last.
func (c *callState) givesStatus(p, parent *proctable.Process) bool {
	_, runsScript := shell.Script(shell.Unwrap(p.Execs[0].Argv))
	if parent == nil || !shell.IsShell(parent.Exe) || runsScript {
		return true
	}
	const maxPipeline = 16 // the stages of one are forked in order, but exec in any
	name := c.programOf(p)
	return name != "" && name == c.last && p.Proc == slices.Max(c.Procs[max(len(c.Procs)-maxPipeline, 0):])
}

// programOf returns the name by which the command calls p, or "" if it does not name it.
func (c *callState) programOf(p *proctable.Process) string {
	if c.programs == nil {
		c.programs, c.handled = map[string]bool{}, map[string]bool{}
		for _, command := range shell.Commands(c.Command) {
			if argv := shell.Unwrap(command.Argv); len(argv) > 0 {
				c.last = path.Base(argv[0])
				c.handled[c.last] = command.Condition && (c.handled[c.last] || !c.programs[c.last])
				c.programs[c.last] = true
			}
		}
	}
	for _, program := range p.Execs {
		names := []string{program.Script}
		if argv := shell.Unwrap(program.Argv); len(argv) > 0 && program.Script == "" {
			names = argv
		}
		if name := path.Base(names[0]); c.programs[name] {
			return name
		}
	}
	return ""
}

// noteProgramExit remembers the failure of a program that the command names, until the same
// command line succeeds.
func (c *callState) noteProgramExit(p *proctable.Process) {
	const maxDirs = 8
	name := c.programOf(p)
	if name == "" {
		return
	}
	if len(c.Dirs) < maxDirs && !slices.Contains(c.Dirs, p.Cwd) {
		c.Dirs = append(c.Dirs, p.Cwd)
	}
	switch {
	case *p.Exit == 0:
		if slices.Equal(p.Argv, c.failedArgv) {
			c.failure = nil
		}
	case p.Signal == "SIGPIPE", c.programs["head"] && catalog.IsClosedPipe(name, *p.Exit): // its reader had seen enough
	case catalog.IsAnswer(p.Argv, *p.Exit):
		c.NoMatch = c.failure == nil && catalog.ProgramIs(name, "searchers")
	case c.handled[name] && c.failure != nil && !c.failure.Handled: // the other failure matters more
	default:
		c.failure, c.failedArgv, c.NoMatch = &Failure{name, *p.Exit, p.Signal, c.handled[name]}, p.Argv, false
	}
}

// setExit sets the command's status, and works out what the status hides.
func (c *callState) setExit(exit *int, signal string) {
	c.Exit, c.Signal, c.HiddenFailure = exit, signal, nil
	switch f := c.failure; {
	case f == nil || len(c.running) > 0:
	case exit != nil && *exit != 0:
		if signal == "" && f.Exit == *exit { // a shell passes a signal on as 128+N
			c.Signal = f.Signal
		}
	case f.Signal != "SIGTERM" && f.Signal != "SIGINT": // with these, a command stops its own server
		c.HiddenFailure = f
	}
}

// finish ends the call with its result, which is empty for a call in a reply's text.
func (c *callState) finish(at event.Time, result event.Message) {
	c.End, c.Result, c.Background = at, result.Text, len(c.running) > 0
	if len(c.Procs) == 0 {
		c.RunEnd = c.lastActive
	}
	// A command's output, a file or a page can look like a status. So the text never overrules a
	// process's status unless the agent also marked the result as an error.
	var told catalog.Result
	if c.takesCommands && !c.Background && (c.Exit == nil || *c.Exit == 0) {
		told = catalog.ReadResult(result.Text, result.Failed)
		if result.Failed || c.Exit == nil && told.Exit != nil {
			c.setExit(told.Exit, "")
		}
	}
	c.Failed = result.Failed || told.Failed || c.Exit != nil && *c.Exit != 0
}
