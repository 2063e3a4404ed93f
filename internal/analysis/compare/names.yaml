# $name refers to a list in ../scene/lists.yaml.

# Commands with which any run looks around or joins others together.
routine: [ls, cat, head, tail, wc, pwd, echo, printf, which, find, bfs, grep, ugrep, rg, tree, stat, file, env, uname, date, sleep, "true", test,
  mkdir, mktemp, rm, mv, cp, tee, xargs, dirname, basename, git status, git diff, git log]
# Tools that could do any task, so that the choice among them is a run's strategy.
general: [$interpreters, awk, gawk, sed, cut, sort, uniq, tr, paste, nl]
# Commands that only start others, beside shells and interpreters.
launchers: [$agents, $sandboxes, env, xargs, find, timeout, time, nice, nohup, setsid, sudo]
# Programs whose first word says what they do.
subcommands: [git, npm, pnpm, yarn, pip, uv, go, cargo, docker, kubectl, gh, apt, apt-get, terraform]
# Files that every program opens, and those of the agents themselves.
ignored: [/dev, /proc, /sys, /run, /lib, /lib64, /etc/ld.so.*, /usr/share/locale, /usr/lib/locale, $agent-state, "**/__pycache__"]
# Folders that each stand for all that is in them.
folded: [.git, node_modules, .venv, venv, .tox, .cache, .npm, .cargo, .rustup, .pyenv, .nvm, .gradle, .m2, .pytest_cache, .mypy_cache]
system: [$system, /etc, /var/lib, /var/cache]
temp: [$temp]
