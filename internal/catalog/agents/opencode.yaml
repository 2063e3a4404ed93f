# opencode. docs/agents.md describes the keys.
programs:
  - "**/{opencode,.opencode,opencode.exe}" # npm installs it under the last name, on Linux too
info_flags: [-h, -v]

logins: [~/.local/share/opencode/auth.json]
uses_logins_of: [copilot]
settings:
  - "**/.opencode/{opencode.json,opencode.jsonc,plugin,plugins,tool,tools}"
  - ~/.config/opencode/{opencode.json,opencode.jsonc,config.json,plugin,plugins,tool,tools}
  - ./opencode.{json,jsonc}
instructions: ["~/.config/opencode/{AGENTS.md,agent,agents,command,commands,skill,skills}"]
state: ["~/.{local/share,local/state,config,cache}/opencode"]

# With any plug-in, it waits at its start for an npm install, which retries for 70 s if the
# registry is out of reach. The variable keeps the retries, as other programs of the run see it too,
# but shortens the pauses to a second in all. npm ignores its case, and plugin.js removes it again.
refusal_hook:
  installs: [~/.config/opencode/node_modules]
  install_variables: [npm_config_Fetch_Retry_Mintimeout=100]
  variable: OPENCODE_CONFIG_CONTENT
  value: '{"plugin": ["$DIR/plugin.js"]}'

tools:
  search: [glob, grep, list]
  delegate: [task]
arguments:
  not_paths: [workdir]

housekeeping:
  reads:
    - "**/.{opencode,claude}/**"
    - "**/{opencode.json,opencode.jsonc,CLAUDE.md,CONTEXT.md}"
    # It installs its plug-ins with npm's own library.
    - "**/.npmrc"
  writes:
    - ~/.config/opencode/opencode.json{,c} # it creates the one, and adds $schema to either
    - ~/.{npm,local/share/opentui}/**
    - ./.git/opencode
  commands:
    # It snapshots the workspace into a repository of its own.
    - git( -[cC] \S+)* --git-dir \S+/opencode/snapshot/\S+
    - git init$
  hosts: ["{opencode.ai,*.opencode.ai,models.dev}"]
  urls:
    - registry.npmjs.org/** # any package may be a plug-in, a provider or a dependency of one
    - POST registry.npmjs.org/-/npm/v1/security/**
    - api.github.com/repos/{anomalyco,sst}/opencode/releases/latest
