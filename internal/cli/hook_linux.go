package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/capture/llm"
	"tattle/internal/capture/note"
	"tattle/internal/capture/wire"
)

// hookTimeout is how long `tattle hook` waits for its payload. The agent is blocked
// meanwhile.
const hookTimeout = 2 * time.Second

func init() { commands = append(commands, newHookCommand) }

func newHookCommand(*globals) *cobra.Command {
	return &cobra.Command{
		Use:   "hook",
		Short: "Add an agent's hook payload to the run that it is called in",
		Long: `Read one hook payload of Claude Code or Codex from standard input, and add it to
the run that this process is in, as a note. A note is the agent's own claim, and
never evidence of an action. Outside a run, nothing happens.

Codex's notify command passes its payload as the last argument; that works too.

Exit status: always 0, since an agent takes any other as a hook's objection.`,
		Example: `  # ~/.claude/settings.json, or ~/.codex/hooks.json
  {"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "tattle hook"}]}]}}`,
		DisableFlagParsing: true, // a mistyped flag must not block the agent's tool
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
				return cmd.Help()
			}
			if err := runHook(args); err != nil {
				fmt.Fprintln(os.Stderr, "tattle: hook:", err)
			}
			return nil
		},
	}
}

func runHook(args []string) error {
	var input io.Reader = os.Stdin
	if n := len(args); n > 0 && strings.HasPrefix(args[n-1], "{") {
		input = strings.NewReader(args[n-1])
	}
	// A decoder returns at the payload's last brace, even if the agent leaves the input
	// open.
	var payload json.RawMessage
	read := make(chan error, 1)
	go func() { read <- json.NewDecoder(io.LimitReader(input, wire.MaxMessage)).Decode(&payload) }()
	select {
	case err := <-read:
		if err != nil {
			return fmt.Errorf("expected a hook's JSON payload on standard input: %w", err)
		}
	case <-time.After(hookTimeout):
		return fmt.Errorf("no payload on standard input after %v; see 'tattle hook --help'", hookTimeout)
	}
	e, err := llm.Hook(payload)
	if err != nil {
		return err
	}
	return note.Send(e)
}
