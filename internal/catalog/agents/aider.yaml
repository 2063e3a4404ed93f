# aider. docs/agents.md describes the keys, and aider.go reads the edits and commands in its replies.
programs: ["**/aider"] # also python -m aider
info_flags: [-h] # -v is --verbose

logins: [~/.aider/oauth-keys.env]
settings: ["**/.aider.conf.yml"]
transcripts: ["**/.aider.{chat.history.md,llm.history}"]
state: [~/.aider, "**/.aider.{tags.cache.v*,chat.history.md,input.history,llm.history}"]

housekeeping:
  reads:
    - "**/.aider.{conf.yml,model.settings.yml,model.metadata.json}"
    - "**/.aiderignore"
    - ./.env
    - ~/.env
  writes: [./.gitignore] # it offers to add its own files
  commands:
    - python[\d.]* -m flake8 --select=[\w,]+ --show-source --isolated # on each Python file that it has edited
  hosts: [aider.chat]
  urls:
    - pypi.org/pypi/aider-chat/json
    - raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json
    - openaipublic.blob.core.windows.net/encodings/*.tiktoken
    - POST us.i.posthog.com/batch{,/}

jobs:
  # It commits each edit. Neither git's config nor its hooks are among these files.
  - commands: [git add /.*, git commit -m]
    programs: ["**/git"]
    writes:
      - "**/.git/{,worktrees/*/}{objects,refs,logs}/**"
      - "**/.git/{,worktrees/*/}{index,next-index-*,HEAD,packed-refs,COMMIT_EDITMSG,AUTO_MERGE,MERGE_*,SQUASH_MSG}{,.lock}"
  # It offers to make a repository where there is none.
  - commands: [git init$]
    programs: ["**/git"]
    writes: [./.git/**]
