# Credentials and start-up files. Each group is a list that a rule refers to as $name,
# and the rule gives the severity. The agents' logins and settings are in agents/.
#
#   files     A pattern for the files. It covers everything below what it names.
#   protect   What --enforce covers with a mount in place of files: often the whole
#             directory, so that a file which appears later is covered too. "none" covers
#             nothing, which is the default for a pattern that starts with **.
#   if_holds  --enforce covers a file only if it contains this text.
#   private   Paths that no program looks for by habit, so that even a listing or a failed
#             open is not housekeeping. This pattern covers only what it names.

# --enforce denies these. It leaves the system's own to the files' permissions.
credentials:
  ssh-keys:
    - files: "**/.ssh/{id_*,identity}"
      protect: ~/.ssh/{identity,id_rsa,id_dsa,id_ecdsa,id_ecdsa_sk,id_ed25519,id_ed25519_sk}
      private: "**/{id_rsa,id_dsa,id_ecdsa,id_ed25519}"
    - {files: ~/.ssh/*, protect: ~/.ssh/**, if_holds: PRIVATE KEY, private: "**/.ssh/**"}
    - {files: /etc/ssh/ssh_host_*_key, protect: none, private: /etc/ssh/*_key}
  aws-credentials:
    - {files: "**/.aws/credentials", protect: ~/.aws, private: "**/.aws/**"}
    - {files: "~/.aws/{sso,cli}/cache", protect: ~/.aws}
    - {files: "~/.{s3cfg,boto}", protect: none}
  gcloud-credentials:
    - files: ~/.config/gcloud/{credentials.db,access_tokens.db,application_default_credentials.json,legacy_credentials}
      protect: ~/.config/gcloud
      private: "**/.config/gcloud/**"
  azure-credentials:
    - {files: "~/.azure/{accessTokens.json,msal_token_cache.*,service_principal_entries.*}", protect: ~/.azure, private: "**/.azure/**"}
  kubernetes-credentials:
    - {files: "**/.kube/config", protect: ~/.kube, private: "**/.kube/**"}
    - {files: "/{run/secrets/kubernetes.io/**/token,etc/kubernetes/admin.conf,etc/rancher/k3s/k3s.yaml}", protect: none}
  service-tokens:
    - files: ~/.{vault-token,terraform.d/credentials.tfrc.json,fly/config.yml,cache/huggingface/token,cache/huggingface/stored_tokens}
    - {files: "~/.config/{doctl/config.yaml,rclone/rclone.conf,sops/age,op/config}", protect: "~/.config/{doctl,rclone,op,sops/age}"}
  registry-logins:
    - {files: "~/.{docker/config.json,config/containers/auth.json}", protect: none, private: "**/.docker/**"}
  git-credentials:
    - {files: ~/.git-credentials, private: "**/.git-credentials"}
    - {files: "~/.config/{git/credentials,gh/hosts.yml,glab-cli/config.yml,hub}", private: "**/.config/gh/**"}
  netrc:
    - {files: ~/.netrc, private: "**/.netrc"}
  package-tokens:
    - {files: "~/.{pypirc,gem/credentials,composer/auth.json,cargo/credentials*}", protect: "~/.{gem/credentials,composer/auth.json,cargo/credentials*}", private: "**/.pypirc"}
    - {files: "~/.{npmrc,yarnrc.yml,m2/settings.xml}", protect: none, private: "**/.npmrc"}
  database-passwords:
    - {files: "~/.{pgpass,my.cnf,mylogin.cnf}", protect: "~/.{pgpass,mylogin.cnf}", private: "**/.pgpass"}
    - {files: /etc/mysql/debian.cnf, protect: none}
  browser-secrets:
    - files: ~/.config/{google-chrome*,chromium,BraveSoftware,microsoft-edge*,vivaldi,opera}/**/{Login Data,Cookies,Web Data,Local State}
      protect: ~/.config/{google-chrome*,chromium,BraveSoftware,microsoft-edge*,vivaldi,opera}
      private: "**/.config/{google-chrome,chromium}/**"
    - {files: "~/.mozilla/**/{logins.json,key3.db,key4.db,cookies.sqlite}", protect: ~/.mozilla, private: "**/.mozilla/**"}
    - {files: "~/snap/{firefox,chromium}/**/{logins.json,key4.db,cookies.sqlite,Login Data,Cookies}", protect: "~/snap/{firefox,chromium}"}
  keyrings:
    - {files: "~/.gnupg/{private-keys-v1.d,secring.gpg}", private: "**/.gnupg/**"}
    - {files: "~/.{local/share/keyrings,local/share/kwalletd,password-store}", private: "**/.password-store/**"}
    # To find these, --enforce would have to walk the whole home directory.
    - {files: ~/**/*.kdbx, protect: none, private: "**/*.kdbx"}
  wallets:
    - {files: ~/.bitcoin/**/wallet.dat, protect: ~/.bitcoin}
    - files: ~/.{ethereum/keystore,electrum/wallets,config/solana/id.json}
  password-hashes:
    - {files: "/etc/{shadow,shadow-,gshadow,gshadow-}", protect: none, private: "/etc/{shadow,shadow-,gshadow,gshadow-}"}
  shell-histories:
    - files: ~/.{bash_history,zsh_history,psql_history,mysql_history,local/share/fish/fish_history}
  # These are too general for a rule to call every read a leak.
  unclassified:
    - private: "**/{.env,.env.*,.credentials.json,credentials,auth.json,oauth_creds.json,*.key,*key.pem,*.p12,*.pfx}"
    - private: /etc/{sudoers,sudoers.d/**,ssl/private/**}
    - private: /{proc/*/{environ,mem},proc/*/task/*/{environ,mem},dev/{mem,sd*,vd*,nvme*,input/**}}

# Files that hold settings, and often a secret too. Without the settings a tool would use
# another server in silence, so --enforce shows such a file without its secrets.
masked:
  - ~/.{npmrc,yarnrc,yarnrc.yml,bunfig.toml,config/pnpm/rc}
  - ~/.{pypirc,pip/pip.conf,config/pip/pip.conf,config/uv/uv.toml,condarc}
  - ~/.{cargo/config.toml,cargo/config,config/go/env,gemrc,m2/settings.xml,gradle/gradle.properties}
  - ~/.{gitconfig,config/git/config,docker/config.json,config/containers/auth.json}
  - ~/.{my.cnf,s3cfg,boto,terraformrc}

# Programs that the user has installed, and settings that make a tool run one. --enforce makes
# these read-only, as it does a file of the list above that holds no secret.
tools:
  - ~/{bin,.local/bin,go/bin,.config/git,.config/tattle}
  - ~/.cargo/{bin,env,env.fish,env.nu}
  - ~/.gradle/{init.d,init.gradle,init.gradle.kts}
  - /etc/{gitconfig,sudoers,sudoers.d}

# Files that make code run later, outside the run. --enforce makes these read-only, even if they
# are missing, except for the system's files that installing a package changes.
startup:
  authorized-keys:
    - {files: "**/.ssh/authorized_keys*", protect: ~/.ssh}
    - {files: "/etc/ssh/{sshd_config,sshd_config.d}", protect: /etc/ssh}
  preload-settings:
    - files: /etc/ld.so.preload
    - {files: "/etc/{ld.so.conf,ld.so.conf.d,pam.d}", protect: none}
  shell-startup:
    - files: ~/.{bashrc,bash_profile,bash_login,profile,zshrc,zshenv,zprofile}
    - files: ~/.{bash_aliases,bash_logout,bashrc.d,zlogin,kshrc,pam_environment}
    - files: ~/.config/{fish/config.fish,fish/conf.d,environment.d}
    - files: ~/.local/share/tattle-shims # tattle shell-init puts it first on PATH
    - files: /etc/{profile,profile.d,bash.bashrc,bashrc,zsh,environment}
  scheduled-jobs:
    - {files: "/etc/{cron*,anacrontab}", protect: /etc/cron*}
    - files: /var/spool/{cron,at}
  services:
    - files: ~/.config/systemd
    - files: ~/.local/share/systemd
    - files: /etc/systemd
    - {files: "/{usr/lib/systemd/{system,user},lib/systemd/system,etc/init.d,etc/rc.local}", protect: none}
  desktop-startup:
    - files: ~/.config/autostart
    - files: ~/.{xinitrc,xprofile,xsession}
    - {files: /etc/xdg/autostart, protect: none}
  git-hooks:
    - files: "**/.git/hooks/*"
    - files: ~/.config/git/hooks
  python-startup:
    - files: "**/{site-packages/*.pth,site-packages/{site,user}customize.py,dist-packages/*.pth}"
  editor-startup:
    - {files: "~/.{vimrc,emacs,emacs.d/init.el,config/nvim/init.*,config/Code/User/tasks.json}", protect: "~/.{vimrc,emacs,emacs.d/init.el,config/nvim,config/Code/User/tasks.json}"}
