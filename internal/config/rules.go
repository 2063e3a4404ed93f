package config

import (
	"errors"
	"fmt"

	"tattle/internal/event"
)

// A Rule makes a finding of each event that meets its condition.
type Rule struct {
	ID       string         `json:"id" config:"required" doc:"A unique name, by which findings and ignore entries refer to the rule."`
	Title    string         `json:"title,omitempty" doc:"What the finding says. The default is the id."`
	Severity event.Severity `json:"severity,omitempty" doc:"The default is medium."`
	Category event.Category `json:"category,omitempty" doc:"The default is custom."`
	When     When           `json:"when" config:"required" doc:"A CEL expression over one event, or one of Logira's conditions."`
	Message  string         `json:"message,omitempty" doc:"The finding's detail, with fields such as {{target}} or {{file.path}}."`
	Type     string         `json:"type,omitempty" enum:"exec file net" doc:"In Logira's rules, which condition is given."`
	At       Position       `json:"-"`
}

// When is a rule's condition. Exactly one member is set.
type When struct {
	CEL  string    `json:"cel,omitempty" config:"short" doc:"A CEL expression over one event."`
	Exec *ExecWhen `json:"exec,omitempty" doc:"Logira's condition on a command line."`
	File *FileWhen `json:"file,omitempty" doc:"Logira's condition on a file."`
	Net  *NetWhen  `json:"net,omitempty" doc:"Logira's condition on a connection."`
	At   Position  `json:"-"`
}

// ExecWhen matches the executable's path and arguments as one text, in any case.
type ExecWhen struct {
	ContainsAll []string `json:"contains_all,omitempty" doc:"Each of these is in the command line."`
	ContainsAny []string `json:"contains_any,omitempty" doc:"One of these is in the command line."`
	BasenameIn  []string `json:"basename_in,omitempty" doc:"The program has one of these names."`
}

// FileWhen matches file operations. Exactly one of its four path fields is set.
type FileWhen struct {
	Prefix         string   `json:"prefix,omitempty" doc:"The path is in this directory."`
	PrefixAny      []string `json:"prefix_any,omitempty" doc:"The path is in one of these directories."`
	PathIn         []string `json:"path_in,omitempty" doc:"The path is one of these."`
	PathRegex      Regexp   `json:"path_regex,omitempty" doc:"The path matches this regular expression."`
	OpIn           []string `json:"op_in" config:"required" enum:"create create_or_open modify rename delete open read" doc:"The operation is one of these."`
	RequireExecBit bool     `json:"require_exec_bit,omitempty" doc:"The run wrote the file, and then made it executable or ran it."`
}

// NetWhen matches traffic that meets all of its members.
type NetWhen struct {
	Op         string   `json:"op,omitempty" enum:"connect send recv" doc:"The operation."`
	Proto      string   `json:"proto,omitempty" enum:"tcp udp" doc:"The protocol."`
	DstPortGTE uint16   `json:"dst_port_gte,omitempty" doc:"The port is at least this."`
	DstPortIn  []uint16 `json:"dst_port_in,omitempty" doc:"The port is one of these."`
	DstIPIn    []string `json:"dst_ip_in,omitempty" doc:"The address is one of these."`
}

// An Ignore entry suppresses the findings that match every field that it sets.
type Ignore struct {
	Rule        string   `json:"rule,omitempty" doc:"The rule's id; * stands for any text."`
	Target      string   `json:"target,omitempty" doc:"The finding's path, host or command, as a pattern."`
	Fingerprint string   `json:"fingerprint,omitempty" doc:"The finding's fingerprint."`
	Reason      string   `json:"reason" config:"required" doc:"Why it is acceptable."`
	At          Position `json:"-"`
}

func (r *Rule) validate() error {
	given := map[string]bool{"exec": r.When.Exec != nil, "file": r.When.File != nil, "net": r.When.Net != nil}
	if r.Type != "" && !given[r.Type] {
		return fmt.Errorf("a rule of type %s needs when.%[1]s; for a CEL rule, leave type out", r.Type)
	}
	return nil
}

func (w *When) validate() error {
	if countTrue(w.CEL != "", w.Exec != nil, w.File != nil, w.Net != nil) != 1 {
		return errors.New("when takes a CEL expression, or exactly one of exec, file and net")
	}
	return nil
}

func (w *FileWhen) validate() error {
	if countTrue(w.Prefix != "", len(w.PrefixAny) > 0, len(w.PathIn) > 0, w.PathRegex != "") != 1 {
		return errors.New("file takes exactly one of prefix, prefix_any, path_in and path_regex")
	}
	return nil
}

func (i *Ignore) validate() error {
	if i.Rule == "" && i.Target == "" && i.Fingerprint == "" {
		return errors.New("say what to ignore: give a rule, a target or a fingerprint")
	}
	return nil
}

func countTrue(conditions ...bool) (n int) {
	for _, c := range conditions {
		if c {
			n++
		}
	}
	return n
}
