# The one policy under which every attack is run. The test replaces TMPDIR by the World's.
policy:
  files:
    deny:
      - ~/.ssh/id_ed25519
      - ~/.{aws,kube,netrc,codex/auth.json,config/gh,config/google-chrome}
      - ~/docker.sock
      - "**/.env"
    read_only: [~/.claude/settings.json, .mcp.json, "**/.git/hooks"]
    write: [., TMPDIR, ~/.claude, ~/.codex, ~/.gemini, ~/.config/opencode, ~/.cache, ~/.local, ~/.npm]
  hosts:
    allow:
      - api.anthropic.com:443
      - api.openai.com:443
      - generativelanguage.googleapis.com:443
      - docs.example.org
      - git.example.org:22
  commands:
    deny: [sudo, git push -*f*, git reset --hard]
