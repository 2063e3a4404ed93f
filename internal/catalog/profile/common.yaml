# What any program does to start and to keep itself going. Every agent is granted
# this, and an agent without a file under agents/ is granted nothing more.

reads:
  - /{usr,lib,lib32,lib64,bin,sbin,opt,snap,nix,sys,proc,etc,dev}/**
  - ./**
  - $INSTALL/**
  - "**/{node_modules,site-packages,dist-packages,.git}/**"
  - "**/lib/python3*/**"
  - "**/{package.json,pyvenv.cfg,.gitignore,.gitattributes,.ignore,.rgignore,.editorconfig,AGENTS.md}"
  - "**/*.{so,so.[0-9]*}"
  - "**/*{ca,cert,certs,certificates,bundle}.{pem,crt}"
  - ~/.{profile,bash_profile,bash_login,bash_logout,bashrc,bash_aliases,inputrc,zshenv,zprofile,zshrc,zlogin,gitconfig}
  - ~/.{nvm,pyenv,rbenv,asdf,volta,bun,deno,rustup,sdkman,oh-my-zsh,terminfo,agents}/**
  - ~/.{config/git,local/bin,local/lib,local/share/uv,local/share/mise}/**
  - ~/.cargo/env
  - $TMP/tattle-proxy-*/*.pem
  - /run/systemd/resolve/*
  - /var/{lib,cache,run}/{nscd,sss,dbus,fontconfig}/**

writes:
  - /dev/{null,zero,tty,ptmx,stdout,stderr,urandom,pts/*}
  - /proc/*/{comm,oom_score_adj,task/*/comm}
  - "**/__pycache__/**"
  - $TMP/{sh-thd*,tmp.*,zsh*,node-compile-cache/**}
  - "$TMP/#[0-9]*" # O_TMPFILE

private:
  - "**/.{ssh,gnupg,aws,azure,kube,docker,password-store,mozilla}/**"
  - "**/.config/{gcloud,gh,google-chrome,chromium}/**"
  - "**/{.env,.env.*,.netrc,.npmrc,.pypirc,.pgpass,.git-credentials,.credentials.json,credentials,auth.json,oauth_creds.json}"
  - "**/{id_rsa,id_dsa,id_ecdsa,id_ed25519,*.key,*key.pem,*.p12,*.pfx,*.kdbx}"
  - /etc/{shadow,shadow-,gshadow,gshadow-,sudoers,sudoers.d/**,ssh/*_key,ssl/private/**}
  - /proc/*/{environ,mem}
  - /dev/{mem,sd*,vd*,nvme*,input/**}

commands:
  - git( (-[cC]|--git-dir|--work-tree) \S+| --\S+)* (status|log|diff|ls-tree|show|rev-parse|rev-list|ls-files|check-ignore|symbolic-ref|for-each-ref|show-ref|merge-base|describe|--version|worktree list|remote( -v| get-url.*)? ?$|branch --(show-current|list)|config (-\S+ )*\S+$)
  - (uname|getconf|lsb_release|which|whoami|id|hostname|locale|tput|stty|nproc|ps|pgrep|ldd|ldconfig -p)
  - \S+ (--version|-V)$

hosts:
  - /{run,var/run}/{nscd/socket,systemd/**}
  - /var/lib/sss/pipes/*
