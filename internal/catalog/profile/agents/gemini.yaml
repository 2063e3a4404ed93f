name: gemini
programs:
  - "**/{bin,.bin}/gemini"
  - "**/@google/gemini-cli/**/{gemini,index}.js"

reads:
  - "**/.gemini/**"
  - "**/{GEMINI.md,.geminiignore}"
  - ./.env
  - ~/.env

writes:
  - ~/.gemini/**
  - $TMP/{gemini-*/**,shell_pgrep_*}

commands:
  # It reports the machine's graphics card with its telemetry.
  - (lspci|clinfo|xdpyinfo|xrandr|nvidia-smi)
  - sh -c xdpyinfo 2>/dev/null \| grep 'depth of root window' \| awk '\{ print \$5 \}'$

hosts:
  - "{play,oauth2,cloudcode-pa,generativelanguage}.googleapis.com"
  - "*.npmjs.org"

searches: [glob, grep_search, search_file_content, list_directory, read_many_files]
delegates: [invoke_agent]
