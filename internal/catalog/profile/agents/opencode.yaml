name: opencode
programs:
  - "**/{opencode,.opencode}"

reads:
  - "**/.{opencode,claude}/**"
  - "**/{opencode.json,opencode.jsonc,CLAUDE.md,CONTEXT.md}"
  # It installs its plug-ins with npm's own library.
  - "**/.npmrc"

writes:
  - ~/.{config,cache,local/share,local/state}/opencode/**
  - ~/.{config,cache,local,local/share,local/state}
  - ~/.npm/**
  - ./.git/opencode
  - $TMP/opencode/**
  - $TMP/.*.{so,node} # Bun unpacks its native modules
  - /sys/kernel/debug/tracing/trace_marker

commands:
  # It snapshots the workspace into a repository of its own.
  - git( -[cC] \S+)* --git-dir \S+/opencode/snapshot/\S+
  - git init$
  - rg (--no-config )?--files

hosts:
  - "{opencode.ai,*.opencode.ai,models.dev}"
  - "*.npmjs.org"

searches: [glob, grep, list]
delegates: [task]
