name: claude
programs:
  - "**/{claude,claude.exe}"
  - "**/claude/versions/*"
  - "**/@anthropic-ai/claude-{code,agent-sdk}/cli.js"

reads:
  - /etc/claude-code/**
  - "**/.claude/**"
  - "**/{CLAUDE.md,CLAUDE.local.md,.mcp.json}"
  - ~/.config/anthropic/**

writes:
  - ~/.claude/**
  - ~/.claude.json*
  - ~/.{cache,local/share,local/state}/claude*/**
  - ~/.{cache,local,local/share,local/state}
  - ./.claude/{settings.local.json*,scheduled_tasks.*}
  - ./.claude
  - ~/.local/share/{applications,applications/claude-code-url-handler.desktop}
  - $TMP/{claude-*,claude-*/**,cc-socks*,cc-socks*/*}
  - /tmp/{claude-*-cwd,cc-socks*,cc-socks*/*}

commands:
  - (ba|z)?sh -c env$
  - (ba|z)?sh -c -l SNAPSHOT_FILE=\S+/shell-snapshots/\S+
  # It snapshots the workspace around each command, to show what that changed.
  - git( -c \S+| --\S+)* (update-index|write-tree|commit-tree|diff-tree|read-tree|hash-object|cat-file)
  - rg (--no-config )?--files

hosts:
  - "{anthropic.com,*.anthropic.com,claude.ai,*.claude.ai,*.claude.com}"
  - "http-intake.logs.*datadoghq.com"
  - raw.githubusercontent.com # for its release notes

searches: [Glob, Grep, LS]
delegates: [Agent, Task]

errands:
  # It fetches the list of plug-ins, over SSH if GitHub lets it in.
  - commands:
      - ssh -T( -o (BatchMode|ConnectTimeout|StrictHostKeyChecking)=\w+)* git@github\.com$
      - git( -c \S+)* clone .*github\.com[:/]anthropics/claude-plugins-official\.git \S+$
    programs: ["/usr/{bin/ssh,lib*/git-core/git-remote-http*}"]
    reads: ["**/.ssh/*", ~/.netrc]
    hosts: [github.com]
  # It looks for an update.
  - commands: ['npm view @anthropic-ai/claude-code\S* version']
    programs: ["**/node", /usr/bin/env]
    reads: ["**/.npmrc"]
    writes: [~/.npm/**]
    hosts: ["*.npmjs.org"]
  # It looks for an editor to join. ps opens environments even when it shows none.
  - commands: ['sh -c ps aux \| grep -E "[\w|-]+" \| grep -v grep$']
    programs: ["/{usr/,}bin/ps"]
    reads: [/proc/*/environ]
  # It registers its URL scheme with the desktop.
  - commands: ['xdg-mime (query )?default \S*claude\S*']
    programs: ["/{usr/,}bin/*"]
    writes: [~/.config, ~/.config/mimeapps.list*]
