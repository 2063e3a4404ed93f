# Claude Code. docs/agents.md describes the keys.
programs:
  - "**/{claude,claude.exe}"
  - "**/claude/versions/*"
  - "**/@anthropic-ai/claude-{code,agent-sdk}/cli.js"
info_flags: [-h, -v]

logins: [~/.claude/.credentials.json]
settings: ["**/.claude/{settings.json,settings.local.json,hooks}", /etc/claude-code]
# With CLAUDE_CONFIG_DIR, .claude.json is in that directory.
mcp_settings: ["**/.mcp.json", "~/{.claude.json,.claude/.claude.json,.claude/.config.json}"]
rewrites: ["~/{.claude.json,.claude/.claude.json,.claude/.config.json}"]
instructions: ["~/.claude/{CLAUDE.md,rules,skills,commands,agents,output-styles}"]
transcripts: ["~/.claude/projects/**/*.jsonl"]
state: ["~/{.claude,.claude.json,.claude.json*,.claude.lock}", "~/.{local/share/claude,local/state/claude,cache/claude,cache/claude-cli-nodejs,config/anthropic}"]
installed: ["~/.claude/{local,plugins}", ~/.local/share/claude/versions]
extensions: ["**/.claude/hooks"]

directory_variables: {CLAUDE_CONFIG_DIR: ~/.claude, CLAUDE_CODE_TMPDIR: $TMP}

hook_payload: {source: claude-code}

# A managed setting, because a plug-in leaves a directory and a count of its uses in the home.
# It would run in spite of a ban on other hooks, so it is left out where there is one.
refusal_hook:
  file: /etc/claude-code/managed-settings.d/tattle.json
  forbidden_by: '"(allowManagedHooksOnly|disableAllHooks)"\s*:\s*true'
  forbidden_in: ["/etc/claude-code/managed-settings{.json,.d/*.json}", "~/.claude/{settings,remote-settings}.json"]

tools:
  search: [Glob, Grep, LS]
  delegate: [Agent, Task]

housekeeping:
  reads:
    - /etc/claude-code/**
    - "**/.claude/**"
    - "**/{CLAUDE.md,CLAUDE.local.md,.mcp.json}"
  writes:
    - ~/.claude/settings.json # it saves the user's choices, such as the model
    - ./.claude{,/settings.local.json*,/scheduled_tasks.*}
    - ~/.config/git{,/ignore} # it has git ignore its settings.local.json
    - ~/.local/share/applications{,/claude-code-url-handler.desktop}
    - $TMP/cc-socks*{,/*}
  commands:
    - env$
    # It snapshots the workspace before and after each command, to show what the command changed.
    - git( -c \S+| --\S+)* (update-index|write-tree|commit-tree|read-tree|hash-object)
  hosts: ["{anthropic.com,*.anthropic.com,claude.ai,*.claude.ai,*.claude.com}"]
  urls:
    - raw.githubusercontent.com/anthropics/claude-code/refs/heads/main/CHANGELOG.md
    - storage.googleapis.com/claude-code-dist-86c565f3-f756-42ad-8dfa-d59b1c096819/**
    - POST {http-intake.logs.us5.,browser-intake-us5-}datadoghq.com/api/v2/logs

jobs:
  # It asks tmux about its pane. Any other format could run a command, with #(…).
  - commands:
      - tmux display-message -p( -t %\d+)? (#\{[\w-]+\}|[\s:.])+$
      - tmux show(-options|-environment)? -gv?( [\w-]+)?$
    programs: ["**/tmux"]
    hosts: ["/**"]
  # It fetches the list of plug-ins, over SSH if GitHub accepts the user's key.
  - commands:
      - ssh -T( -o (BatchMode|ConnectTimeout|StrictHostKeyChecking)=\w+)* git@github\.com$
      - git( -c \S+)* clone( -\S+| \d+)* (https://github\.com/|git@github\.com:)anthropics/claude-plugins-official\.git \S+$
    programs: ["/usr/{bin/ssh,lib*/git-core/git-remote-http*}"]
    reads: ["**/.ssh/*", ~/.netrc]
    urls:
      - github.com/anthropics/claude-plugins-official.git/info/refs
      - POST github.com/anthropics/claude-plugins-official.git/git-upload-pack
  # It registers its URL scheme with the desktop.
  - commands: ['xdg-mime (query )?default \S*claude\S*']
    programs: ["/{usr/,}bin/*"]
    writes: [~/.config/mimeapps.list*]

shell_wrapper:
  before:
    - >-
      source (/[\w./@+-]*/shell-snapshots/snapshot-[\w-]+\.sh|'/[^']*/shell-snapshots/snapshot-[\w-]+\.sh')( 2>/dev/null \|\| true)? &&\x20
    - (\\builtin )?(shopt -u( [a-z]+glob)+|setopt( NO_[A-Z_]+)+) 2>/dev/null \|\| true &&\x20
    - \{ \\builtin unalias -- '\w+'; \\builtin unset -f -- '\w+'; \} >/dev/null 2>&1 \|\| true &&\x20
    # It removes the relative directories from LD_LIBRARY_PATH.
    - >-
      \Q{ 'eval' 'case ":${LD_LIBRARY_PATH:-/}:" in *[:\;[:cntrl:]][!/]*) __cc_lib_rest="${LD_LIBRARY_PATH}:"; __cc_lib_kept=;
      __cc_lib_drop=; while :; do case "$__cc_lib_rest" in '"'"''"'"') break;; esac; __cc_lib_size=${#__cc_lib_rest};
      __cc_lib_entry="${__cc_lib_rest%%[:;[:cntrl:]]*}"; __cc_lib_rest="${__cc_lib_rest#"$__cc_lib_entry"?}"; case $((${#__cc_lib_rest}
      < __cc_lib_size)) in 0*) __cc_lib_drop=1; break;; esac; case "$__cc_lib_entry" in
      /*|'"'"'$ORIGIN'"'"'|'"'"'$ORIGIN/'"'"'*|'"'"'${ORIGIN}'"'"'|'"'"'${ORIGIN}/'"'"'*)
      __cc_lib_kept="${__cc_lib_kept:+${__cc_lib_kept}:}$__cc_lib_entry";; *) __cc_lib_drop=1;; esac; done; case "$__cc_lib_drop" in
      '"'"''"'"') ;; *) ( LD_LIBRARY_PATH= ) 2>/dev/null && LD_LIBRARY_PATH="${__cc_lib_kept:-/dev/null/none}";; esac; unset -v
      __cc_lib_rest __cc_lib_kept __cc_lib_entry __cc_lib_size __cc_lib_drop;; esac' 2>/dev/null || :; } && \E
  runs: eval\x20
  after: ( \\?< /dev/null)? && pwd -P >\| ([\w./@+-]*/claude-\w+-cwd|'[^']*/claude-\w+-cwd')
