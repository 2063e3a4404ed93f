# GitHub's Copilot CLI, and the files of its plug-ins for editors. docs/agents.md describes the keys.
programs:
  - "**/{bin,.bin}/copilot"
  - "**/@github/copilot{,-*}/{copilot,npm-loader.js}"
  - "**/copilot/pkg/*/*/prebuilds/*/copilot-runtime"
info_flags: [-h, -v]

# config.json has its token where there is no keyring.
logins: ["~/.config/github-copilot/{hosts,apps}.json", ~/.copilot/config.json]
settings: ["~/.copilot/{settings.json,hooks,lsp-config.json}"]
mcp_settings: ["**/.vscode/mcp.json", ~/.copilot/mcp-config.json]
instructions: ["~/.copilot/{copilot-instructions.md,instructions,agents,skills}"]
transcripts: ["~/.copilot/session-state/*/events.jsonl"]
state: ["~/.{copilot,cache/copilot,config/github-copilot}"]
installed: ["~/.copilot/{installed-plugins,extensions}"]

directory_variables: {COPILOT_HOME: ~/.copilot}

tools:
  search: [grep, rg, glob]
  delegate: [task]

housekeeping:
  reads: ["**/.{github,claude}/**", "**/{CLAUDE.md,GEMINI.md,.mcp.json}"]
  writes: ["~/.cache/Microsoft{,/DeveloperTools{,/deviceid}}"]
  commands:
    # A login shell prints its variables, for the shells of the calls.
    - >-
      (ba|z)?sh -l -c printf %s '__copilot_login_env_snapshot_\w+'; if ! command env -0 2>/dev/null; then
      for __copilot_k in \$\(compgen -e\); do printf '%s=%s\\0' "\$__copilot_k" "\$\{!__copilot_k\}"; done; fi$
  hosts: ["*.githubcopilot.com"]
  urls:
    - api.github.com/repos/github/copilot-cli/releases{,/**}
    - api.github.com/{user,copilot_internal/**}
