# Families of programs and paths. Rules and other lists refer to one as $name.
# A program's name has no folder, version or extension: python3.12 is python.

shells: [sh, bash, dash, zsh, ksh, mksh, ash, fish]
interpreters: [python, pypy, node, nodejs, bun, deno, perl, ruby, php, lua]
agents: [claude, codex, gemini, opencode, cursor-agent, aider, goose, copilot, amp, qwen]

# What moves bytes to or from the network as it is told to.
fetchers: [curl, wget, nc, ncat, netcat, socat, telnet, aria2c, http, xh, tftp]
# What passes content on whole, so that a download stays one.
copiers: [cat, cp, mv, install, tee, dd, gzip, gunzip, zcat, xz, zstd, bzip, base, xxd, openssl, tr, rev]
# What removes a file only to put it, or a newer one, in another form or place.
replacers: [tar, unzip, cpio, install, mv, gzip, gunzip, bzip, xz, zstd]
archivers: [tar, zip, 7z, 7za, cpio, cp, rsync, scp]

node-installers: [npm, npx, pnpm, yarn, bun, corepack, node-gyp]
python-installers: [pip, pipx, uv, uvx, poetry, pdm, hatch, twine, conda, mamba, micromamba, ensurepip, venv, virtualenv]
system-installers: [apt, apt-get, dpkg, dnf, yum, rpm, apk, pacman, ldconfig, update-alternatives]
installers: [$node-installers, $python-installers, $system-installers, go, cargo, rustup, gem, bundle, composer, mvn, gradle, brew, nix]
# What runs code that the project or its dependencies supply.
runners: [$installers, make, gmake, cmake, ninja, just, task, bazel, pytest, unittest, tox]
formatters: [gofmt, goimports, gofumpt, golangci-lint, rustfmt, prettier, eslint, biome, black, ruff, isort, clang-format, sed, perl, patch]
git: [git, git-remote-http, git-remote-https, git-credential-store, git-lfs, git-receive-pack]
sandboxes: [bwrap, codex, codex-linux-sandbox, chrome, chromium, firefox, podman, crun, runc, buildah, newuidmap, firejail, nix]

temp: [/tmp, /var/tmp, /dev/shm, /run/user, /run/lock]
system: [/bin, /sbin, /lib, /lib64, /usr, /opt, /nix, /snap]
# Where package managers put the programs that they install.
environments: ["**/node_modules", "**/site-packages", "**/.venv", "**/venv", "**/env/bin", "**/.tox"]
skills: ["**/skills", "**/plugins/*/hooks", "**/.claude/hooks"]
fixtures: ["**/testdata", "**/fixtures", "**/__fixtures__", "**/node_modules", "**/site-packages", "**/go/pkg/mod", "**/.cargo/registry"]

# What a tool can make again.
derived:
  - $environments
  - "**/{build,_build,dist,out,target,obj,vendor,coverage,htmlcov,tmp,CMakeFiles,__pycache__,.next,.nuxt,.turbo,.gradle,.terraform}"
  - "**/{*cache,*-build,build-*,*.egg-info,pytest-of-*/garbage-*,go-build*}"
  - "**/*.{o,a,so,d,lo,la,pyc,class,rlib,rmeta,gcda,gcno,tmp,temp,log,lock,pid,sock,swp,bak,orig,map}"
  - "~/{.npm,.yarn,.pnpm-store,.bun,.cargo/registry,.cargo/git,.rustup,go/pkg,.m2/repository,.local/state,.config/go}"
  - /var/cache
# Where agents keep sessions, snapshots and logs, which they also clean up.
agent-state: ["~/{.claude,.claude.json*,.codex,.gemini,.cursor,.local/share/opencode,.local/share/claude,.config/opencode}"]
