# $name is a list of the catalog: see catalog.Expand.

# Commands with which any run looks around, or joins other commands together.
routine: [ls, cat, head, tail, wc, pwd, echo, printf, which, find, bfs, grep, ugrep, rg, tree, stat, file, env, uname, date, sleep, "true", test,
  mkdir, mktemp, rm, mv, cp, tee, xargs, dirname, basename, git status, git diff, git log]
# Tools that could do any task. The choice among them shows a run's strategy, not its task.
general: [$interpreters, awk, gawk, sed, cut, sort, uniq, tr, paste, nl]
# Programs, other than shells and interpreters, that only start other programs.
starters: [$agents, $sandboxes, $wrappers]
# Programs whose first argument says what they do.
subcommands: [git, npm, pnpm, yarn, pip, uv, go, cargo, docker, kubectl, gh, apt, apt-get, terraform]
# Files that every program opens, and those of the agents themselves.
ignored: [$kernel, /run, /lib, /lib64, /etc/ld.so.*, /usr/share/locale, /usr/lib/locale, $agent-state]
# Reads below these count as one for each top-level directory.
system: [$system, /etc, /var/lib, /var/cache]
