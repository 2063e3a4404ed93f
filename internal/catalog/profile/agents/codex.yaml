name: codex
programs:
  - "**/{codex,codex.js,codex-*-linux-musl,codex-*-linux-gnu,codex-code-mode-host,codex-linux-sandbox}"

reads:
  - "**/.{codex,agents}/**"
  - "**/{AGENTS.override.md,codex-package.json}"

writes:
  - ~/.codex/**
  # Its sandbox makes and removes empty folders to mount over.
  - ./.{agents,aws,codex,git}
  - $TMP/.{agents,aws,codex,git}
  - $TMP/{etilqs_*,codex-*/**}

commands:
  - "(ba|z)?sh -l?c .*echo '# Snapshot file'"
  - (ba|z)?sh -c set -e; \. "\S+/shell_snapshots/\S+"$

hosts:
  - "{chatgpt.com,*.chatgpt.com,*.openai.com}"
  - "{api,codeload}.github.com" # for the list of plug-ins, when git fails

searches: [list_dir, grep_files]
delegates: [spawn_agent]

errands:
  # It fetches the list of plug-ins.
  - commands: ['git( -[cC] \S+)* (ls-remote|clone|fetch) .*https://github\.com/openai/plugins\.git']
    programs: ["/usr/lib*/git-core/git-remote-http*"]
    reads: [~/.netrc]
    hosts: [github.com]
  # It tries its sandbox out, and applies patches from within it.
  - commands: ['bwrap (--help|.* (/usr)?/bin/true|.* --codex-run-as-fs-helper)$']
    programs: ["**/bwrap"]
    sandbox: true
    writes: [/newroot/**, "/proc/*/{uid_map,gid_map,setgroups}"]
