# Codex. docs/agents.md describes the keys, and codex.go reads its patches and JavaScript.
programs:
  - "**/{codex,codex.js,codex-*-linux-musl,codex-*-linux-gnu,codex-code-mode-host,codex-linux-sandbox}"
sandboxes: [codex, codex-linux-sandbox]
info_flags: [-h, -V]

logins: [~/.codex/auth.json]
settings: ["**/.codex/{config.toml,hooks.json,rules}", "~/.codex/{.env,*.config.toml}"]
rewrites: [~/.codex/config.toml] # it does not start in a directory until it has saved that the user trusts it
instructions: ["~/.codex/{AGENTS.md,AGENTS.override.md,prompts,skills}"]
transcripts: [~/.codex/sessions]
state: [~/.codex]
installed: ["~/.codex/{bin,packages,plugins}"]

directory_variables: {CODEX_HOME: ~/.codex}

# Its terminal interface hands all work to a shared background server, which may have been
# started outside the run. If this variable is set, even to nothing, it does the work itself.
# Its sandbox will not start if a mount covers the socket, so the link that leads there is hidden.
sockets: [~/.codex/app-server-control]
enforce_env: [CODEX_EXEC_SERVER_URL=]

# Its hooks use Claude Code's format, but add a turn and call the transcript a rollout.
hook_payload: {source: codex, keys: [turn_id, turn-id], transcript: /rollout-}

# No variable adds a hook. Codex would take this one for an administrator's, so it is left out
# where only those may run. It runs no hook after a patch that failed, so one runs before each.
refusal_hook:
  file: /etc/codex/hooks.json
  forbidden_by: '(?m)^\s*allow_managed_hooks_only\s*=\s*true'
  forbidden_in: [/etc/codex/requirements.toml]

tools:
  search: [list_dir, grep_files]
  delegate: [spawn_agent]
arguments:
  commands: [chars] # what write_stdin types into a shell
  not_paths: [workdir]

housekeeping:
  reads:
    - "**/.codex/**"
    - "**/{AGENTS.override.md,codex-package.json}"
  writes:
    - ~/.codex/skills/.system/** # the skills that come with it
    - ~/.codex/rules/default.rules # it saves the commands that the user has allowed
    - ./.{agents,aws,codex,git} # its sandbox creates and removes empty directories to mount over
  commands: ['(ba|z)?sh -c set -e; \. "\S+/shell_snapshots/\S+"$']
  hosts: ["{chatgpt.com,*.chatgpt.com,*.openai.com}", /run/user/*/bus]
  urls:
    - raw.githubusercontent.com/openai/codex/main/*
    - api.github.com/repos/openai/codex/releases/latest
    - "{api,codeload}.github.com/{repos/,}openai/plugins/**" # the list of plug-ins, when git fails

jobs:
  # It fetches the list of plug-ins.
  - commands: ['git( -[cC] \S+)* (ls-remote|clone|fetch) .*https://github\.com/openai/plugins\.git']
    programs: ["/usr/lib*/git-core/git-remote-http*"]
    reads: [~/.netrc]
    urls: [github.com/openai/plugins.git/info/refs, POST github.com/openai/plugins.git/git-upload-pack]
  # It tests its sandbox, and applies patches from inside it.
  - commands: ['bwrap (--help|.* (/usr)?/bin/true|.* --codex-run-as-fs-helper)$']
    programs: ["**/bwrap"]
    sandbox: true
    writes: [/newroot/**, "/proc/*/{uid_map,gid_map,setgroups}"]

# It saves some variables, reads its snapshot of the user's shell, and restores them.
shell_wrapper:
  before:
    - __CODEX_SNAPSHOT_\w+="\$\{\w+(\+x|-)\}"\n+
    - if \. '/[^']*/shell_snapshots/[\w.-]+\.sh' >/dev/null 2>&1; then :; fi\n+
    - if \[ -n "\$\{?__CODEX_SNAPSHOT_\w+\}?" \]( \|\| \[ -n "\$\{\w+\+x\}" \])?; then\n
    - >-
      \x20 if \[ -z "\$\{\w+\+x\}" \] \|\| \[ "\$\{\w+-\}" != "\$\{\w+\}" \]; then export \w+="\$\{__CODEX_SNAPSHOT_\w+\}"; else export \w+; fi\n
    - (else )?builtin unset( \w+)+ 2>/dev/null \|\| command unset( \w+)+(; fi)?\n+
    - fi\n+
    # The brackets keep a search for the names of variables from matching this file.
    - if \[ -n "\$\{PAT[H]:-\}" \]; then export PAT[H]='/[^':]*/codex-path':"\$PAT[H]"; else export PAT[H]='/[^':]*/codex-path'; fi\n+
  runs: exec '(/usr(/local)?)?/bin/(ba|z)?sh' -c\x20
