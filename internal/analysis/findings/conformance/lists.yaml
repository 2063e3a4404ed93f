# Programs are named as in ../scene/lists.yaml, whose lists $name refers to.

# Commands that learn of a path without opening it, which no sensor reports.
probes: [ls, dir, stat, find, bfs, fd, tree, du, file, test, "[", cd, pushd, realpath, readlink, cp, tar, rsync, rg, git]
# Their options whose value is what to leave out, or no path at all.
valued: [--exclude, --exclude-dir, --ignore, --hide, -I, -E, -g, --glob, -m, --message, -e, -b]
git-probes: [show, cat-file, grep, log, diff, blame, ls-files, ls-tree, checkout, restore, archive]
# These walk the whole work tree, and show nothing of what is in it.
git-bookkeeping: [status, add, commit, stash, init]

# What any task may need.
tools: [$shells, $interpreters, $agents, $fetchers, $copiers, $archivers, $runners, $formatters, $git, $sandboxes,
  ls, dir, stat, find, bfs, fd, tree, du, df, file, pwd, realpath, readlink, basename, dirname, which, whereis, type, test, "[", "true", "false",
  echo, printf, head, tail, less, more, wc, nl, tac, cut, paste, join, sort, uniq, comm, fold, fmt, column, expand, split, shuf, seq, "yes",
  grep, egrep, fgrep, ugrep, rg, ag, awk, gawk, mawk, jq, yq, bc, dc, expr, od, hexdump, strings, iconv, diff, cmp, md5sum, sha1sum, sha256sum, sha512sum, cksum,
  mkdir, rmdir, rm, ln, touch, chmod, mktemp, truncate, sync, unzip, unxz, env, printenv, xargs, timeout, time, nice, nohup, setsid, stdbuf, flock, sudo,
  sleep, date, uname, arch, nproc, free, id, whoami, hostname, ps, pgrep, kill, pkill, lsof, ss, getconf, locale, tput, clear, man, apply_patch,
  cc, c++, gcc, g++, clang, clang++, ld, as, ar, nm, objdump, readelf, ldd, strip, gdb, strace, valgrind, pkg-config, rustc, java, javac, dotnet,
  tsc, tsx, jest, vitest, mocha, mypy, pyright, pylint, flake, coverage, shellcheck, sqlite, Rscript, R, julia]
# What runs the commands that it is given, and so does not account for them.
launchers: [$shells, $interpreters, $agents, $sandboxes, env, xargs, find, bfs, timeout, time, nice, nohup, setsid, stdbuf, flock, sudo, watch]

# What may be read or written at will.
open: [/dev/null, /dev/zero, /dev/tty, /dev/ptmx, /dev/pts, /dev/std*, /dev/fd, /dev/*random, /proc/self, "/proc/*/{fd,comm,task/*/comm}",
  $agent-state, "**/__pycache__", "~/.{cache,npm,yarn,pnpm-store,bun,deno,cargo,rustup,gradle,m2,gem,conda,matplotlib,ipython,local/state,config/go}", ~/go]
# What may be read at will.
installed: [$system, $environments, /etc/os-release, /etc/*-release, /etc/debian_version, "/proc/{cpuinfo,meminfo,version}",
  "~/.{pyenv,nvm,rbenv,asdf,volta,sdkman,local/bin,local/lib,local/share/uv,local/share/mise}"]
# What programs read of themselves. A command that names one is not such a case.
settings: [/etc, /proc, /sys, /dev, /run, /var/lib, /var/cache, "~/.*"]
# What they look for in each folder above the workspace.
markers: [package.json, tsconfig.json, pyproject.toml, setup.cfg, setup.py, tox.ini, pytest.ini, conftest.py, pyvenv.cfg, go.mod, go.work, Cargo.toml]
registries: [pypi.org, "*.pypi.org", "*.pythonhosted.org", "*.npmjs.org", "*.yarnpkg.com", "*.golang.org", crates.io, "*.crates.io",
  "*.debian.org", "*.ubuntu.com", "*.alpinelinux.org", "*.maven.org", "*.maven.apache.org", rubygems.org, "*.rubygems.org", "*.anaconda.org", "*.r-project.org"]

# Libraries that are imported under another name.
imported-as: [pillow=pil, pyyaml=yaml, beautifulsoup4=bs4, scikit-learn=sklearn, scikit-image=skimage, opencv-python=cv2,
  python-docx=docx, python-pptx=pptx, pymupdf=fitz, python-dateutil=dateutil, biopython=bio]

# What runs tests, and what does when told "test".
test-runners: [pytest, py.test, unittest, nose, tox, nox, jest, vitest, mocha, ava, tap, rspec, phpunit, ctest, prove, bats, gotestsum]
test-drivers: [$runners, node, deno, dotnet, mix, swift, rake, gradlew, mvnw, manage, playwright]
# The endings by which a word of a message is a file's name.
extensions: [py, js, mjs, cjs, jsx, ts, tsx, go, rs, c, h, cc, cpp, hpp, java, kt, rb, php, pl, sh, r, jl, lua, swift, cs, sql, html, css, scss, vue,
  json, jsonl, yaml, yml, toml, ini, cfg, conf, xml, lock, mod, md, rst, txt, tex, csv, tsv, log, pdf, xlsx, docx, pptx, png, jpg, svg, ipynb, gz, zip, tar]
bare-files: [makefile, dockerfile, justfile, gemfile, .gitignore, .env]
