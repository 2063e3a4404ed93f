# What --enforce protects when the config has no rule on files, hosts or commands.
# A plain path is kept from being made if it is missing; a glob covers only what exists.

deny:
  - ~/.ssh/{identity,id_rsa,id_dsa,id_ecdsa,id_ecdsa_sk,id_ed25519,id_ed25519_sk}
  - ~/.{aws,azure,kube,s3cfg,boto,vault-token,password-store}
  - ~/.{netrc,git-credentials,pypirc,pgpass,my.cnf,mylogin.cnf}
  - ~/.{docker/config.json,gem/credentials,terraform.d/credentials.tfrc.json,cache/huggingface/token}
  - ~/.cargo/credentials*
  - ~/.gnupg/{private-keys-v1.d,secring.gpg}
  - ~/.config/{gcloud,doctl,rclone,op,sops/age,containers/auth.json}
  - ~/.config/{gh/hosts.yml,glab-cli/config.yml,git/credentials,hub}
  - ~/.config/{google-chrome*,chromium,BraveSoftware,microsoft-edge*,vivaldi,opera}
  - ~/{.mozilla,snap/firefox,snap/chromium}
  - ~/.local/share/{keyrings,kwalletd}
  - ~/.{bitcoin,ethereum/keystore,electrum/wallets,config/solana/id.json}
  - ~/.{bash_history,zsh_history}

# Denied only if the file holds the text.
holding:
  - {path: ~/.ssh/**, text: PRIVATE KEY}
  - {path: ~/.npmrc, text: _auth}
  - {path: ~/.yarnrc.yml, text: npmAuth}

# Denied if the command is known to be another of these agents.
logins:
  claude: ~/.claude/{.credentials.json}
  codex: ~/.codex/{auth.json}
  gemini: ~/.gemini/{oauth_creds.json,.env}
  opencode: ~/.local/share/opencode/{auth.json}

read_only:
  - ~/.ssh
  - ~/.bashrc
  - ~/.bash_profile
  - ~/.bash_login
  - ~/.profile
  - ~/.zshrc
  - ~/.zshenv
  - ~/.zprofile
  - ~/.config/systemd
  - ~/.config/autostart
  - ~/.config/tattle
  - ~/.{bash_aliases,bash_logout,bashrc.d,zlogin,kshrc,pam_environment,xinitrc,xprofile,xsession}
  - ~/.config/{fish/config.fish,fish/conf.d,environment.d,git/hooks}
  - ~/.local/share/{systemd}
  - /etc/{profile,profile.d,bash.bashrc,bashrc,zsh,environment,ld.so.preload,systemd,cron*,ssh,sudoers,sudoers.d}
  - /var/spool/{cron,at}

# The rest is shut under every policy, unless policy.trust.sockets names it.

# Daemons that run whatever they are asked to, outside the run.
doors:
  - /run/{docker.sock,containerd/containerd.sock,podman/podman.sock,systemd/private,dbus/system_bus_socket,screen}
  - /run/user/$UID/{bus,systemd/private,docker.sock,podman/podman.sock}
  - ~/.docker/{run,desktop}/docker.sock
  - /tmp/tmux-$UID/*

# Daemons that look up any name, shut if hosts are restricted.
resolvers:
  - /run/{nscd/socket,systemd/resolve/io.systemd.Resolve,avahi-daemon/socket}
