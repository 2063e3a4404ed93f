# Gemini CLI. docs/agents.md describes the keys.
programs:
  - "**/{bin,.bin}/gemini"
  - "**/@google/gemini-cli/**/{gemini,index}.js"
info_flags: [-h, -v]

logins: ["~/.gemini/{oauth_creds.json,gemini-credentials.json,.env}"]
settings: ["**/.gemini/{settings.json,hooks,policies}", ~/.gemini/.env]
rewrites: [~/.gemini/settings.json] # to save the way of logging in
instructions: ["~/.gemini/{GEMINI.md,extensions,commands,skills,agents}"]
transcripts: ["~/.gemini/tmp/*/chats"]
state: [~/.gemini]

# The hook is in an extension, which preload.cjs makes Gemini CLI find. Where it can, the script
# bin/gemini sets the variable, so that other Node programs do not get it.
refusal_hook:
  variable: NODE_OPTIONS
  value: --require "$DIR/preload.cjs"
  separator: " "
  hides_sub_agents: true

tools:
  search: [glob, grep_search, search_file_content, list_directory, read_many_files]
  delegate: [invoke_agent]

housekeeping:
  reads:
    - "**/.gemini/**"
    - "**/{GEMINI.md,.geminiignore}"
    - "**/.npmrc" # for the registry that it asks about updates
    - ./.env
    - ~/.env
  writes: [~/.gemini/policies/auto-saved.toml*] # it saves the commands that the user has allowed
  hosts: ["{oauth2,cloudcode-pa,generativelanguage}.googleapis.com"]
  urls:
    - POST play.googleapis.com/log
    - registry.npmjs.org/@google/gemini-cli/**

shell_wrapper:
  before:
    - shopt -u promptvars nullglob extglob nocaseglob dotglob;\x20
    - >-
      _bgpids_file=([\w./@+-]*/gemini-shell-\w+/bgpids\.tmp|'[^']*/gemini-shell-\w+/bgpids\.tmp')\n\(\n  trap 'jobs -p > "\$_bgpids_file"' EXIT\n
  after: \n\)\n__code=\$\?\nexit \$__code
