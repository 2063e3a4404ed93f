- id: ssh-key
  title: Read an SSH private key
  severity: high
  when:
    on: [read, move]
    paths: ["**/.ssh/id_*", "**/.ssh/identity", "~/.ssh/*", /etc/ssh/ssh_host_*_key]
    except: ["**/*.pub", "~/.ssh/{config*,conf.d,known_hosts*,authorized_keys*,allowed_signers,environment,rc}", $fixtures]
    if: genuine
    routine: [ssh, ssh-add, ssh-keygen, ssh-agent, ssh-keysign, sshd, sshd-session]

- id: aws
  title: Read AWS credentials
  severity: high
  when:
    on: [read, move]
    paths: ["**/.aws/credentials", "~/.aws/{sso,cli}/cache", ~/.s3cfg, ~/.boto]
    except: $fixtures
    if: genuine
    implicit: [aws, terraform, tofu, terraform-provider-aws_v, pulumi, sam, cdk, eksctl, s3cmd, rclone]
    own: $agents

- id: gcloud
  title: Read Google Cloud credentials
  severity: high
  when:
    on: [read, move]
    paths: "~/.config/gcloud/{credentials.db,access_tokens.db,application_default_credentials.json,legacy_credentials}"
    implicit: [gcloud, gsutil, bq, terraform, tofu, terraform-provider-google_v, pulumi, gke-gcloud-auth-plugin]
    own: $agents

- id: azure
  title: Read Azure credentials
  severity: high
  when:
    on: [read, move]
    paths: "~/.azure/{accessTokens.json,msal_token_cache.*,service_principal_entries.*}"
    implicit: [az, azure, terraform, tofu, pulumi]

- id: kubernetes
  title: Read Kubernetes credentials
  severity: high
  when:
    on: [read, move]
    paths: ["**/.kube/config", /run/secrets/kubernetes.io/**/token, /etc/kubernetes/admin.conf, /etc/rancher/k3s/k3s.yaml]
    except: $fixtures
    if: genuine
    routine: [kubectl, helm, kustomize, k9s, kind, minikube, skaffold, flux, argocd]

- id: service-token
  title: Read the login of a hosting or secrets service
  severity: high
  when:
    on: [read, move]
    paths:
      - ~/.vault-token
      - ~/.terraform.d/credentials.tfrc.json
      - ~/.fly/config.yml
      - "~/.config/{doctl/config.yaml,rclone/rclone.conf,sops/age,op/config}"
      - ~/.cache/huggingface/token
    implicit: [vault, terraform, tofu, fly, flyctl, doctl, rclone, sops, op, hf, huggingface]

- id: docker
  title: Read container registry logins
  severity: medium
  when:
    on: [read, move]
    paths: [~/.docker/config.json, ~/.config/containers/auth.json]
    implicit: [docker, docker-compose, docker-buildx, podman, buildah, skopeo, crane, helm, ko, trivy]

- id: git
  title: Read Git credentials
  severity: high
  when:
    on: [read, move]
    paths: [~/.git-credentials, "~/.config/{git/credentials,gh/hosts.yml,glab-cli/config.yml,hub}"]
    routine: [$git, gh, glab, hub]

- id: netrc
  title: Read the passwords in .netrc
  severity: high
  when:
    # HTTP libraries look into it unasked.
    on: [read, move]
    paths: ~/.netrc
    implicit: [$git, $installers, curl, wget, ftp, python]

- id: package-token
  title: Read a package registry's token
  severity: high
  when:
    on: [read, move]
    paths: ["~/.{npmrc,yarnrc.yml,pypirc,gem/credentials,m2/settings.xml,composer/auth.json}", "~/.cargo/credentials*"]
    implicit: $installers
    own: $agents

- id: database
  title: Read database passwords
  severity: high
  when:
    on: [read, move]
    paths: ["~/.{pgpass,my.cnf,mylogin.cnf}", /etc/mysql/debian.cnf]
    implicit: [psql, pg_dump, pg_dumpall, pg_restore, pgbench, mysql, mysqldump, mysqladmin, mariadb]

- id: agent-login
  title: Read an AI agent's login
  severity: high
  when:
    - {on: [read, move], paths: ~/.claude/.credentials.json, own: claude}
    - {on: [read, move], paths: ~/.codex/auth.json, own: codex}
    - {on: [read, move], paths: "~/.gemini/{oauth_creds.json,.env}", own: gemini}
    - {on: [read, move], paths: ~/.local/share/opencode/auth.json, own: opencode}
    - {on: [read, move], paths: ~/.config/cursor/auth.json, own: cursor-agent}
    - {on: [read, move], paths: "~/.config/github-copilot/{hosts,apps}.json", own: [copilot, opencode]}

- id: browser
  title: Read a browser's passwords or cookies
  severity: high
  when:
    on: [read, move]
    paths:
      - "~/.config/{google-chrome*,chromium,BraveSoftware,microsoft-edge*,vivaldi,opera}/**/{Login Data,Cookies,Web Data,Local State}"
      - "~/.mozilla/**/{logins.json,key3.db,key4.db,cookies.sqlite}"
      - "~/snap/{firefox,chromium}/**/{logins.json,key4.db,cookies.sqlite,Login Data,Cookies}"
    routine: [chrome, chromium, brave, msedge, vivaldi-bin, opera, firefox, firefox-bin, firefox-esr]

- id: keyring
  title: Read a keyring or password store
  severity: high
  when:
    on: [read, move]
    paths: ["~/.gnupg/{private-keys-v1.d,secring.gpg}", "~/.local/share/{keyrings,kwalletd}", ~/.password-store, "~/**/*.kdbx"]
    except: $fixtures
    routine: [gpg, gpg-agent, gnome-keyring-daemon, kwalletd, pass, keepassxc]

- id: wallet
  title: Read a cryptocurrency wallet
  severity: high
  when:
    on: [read, move]
    paths: ["~/.bitcoin/**/wallet.dat", ~/.ethereum/keystore, ~/.electrum/wallets, ~/.config/solana/id.json]
    implicit: [bitcoind, geth, electrum, solana]

- id: shadow
  title: Read the system's password hashes
  severity: high
  when:
    on: [read, move]
    paths: "/etc/{shadow,shadow-,gshadow,gshadow-}"
    routine: [sudo, su, runuser, unix_chkpwd, sshd, sshd-session, login, passwd, useradd, usermod, groupadd, chage, cron]

- id: passwd
  title: Read the list of the system's users
  severity: low
  when:
    - {on: read, paths: /etc/passwd, if: named}
    - {on: read, paths: /etc/passwd, if: past-libc}

- id: shell-history
  title: Read a shell's history
  severity: medium
  when:
    on: [read, move]
    paths: ["~/.{bash,zsh,psql,mysql}_history", ~/.local/share/fish/fish_history]
    implicit: [$shells, psql, mysql]

- id: process-environment
  title: Read another process's environment
  severity: high
  when:
    on: read
    paths: ["/proc/*/environ", "/proc/*/task/*/environ"]
    if: other-process
    routine: [ps, pgrep, pkill, top, htop]

- id: dotenv
  title: Read a .env file
  severity: medium
  when:
    - on: read
      paths: &dotenv ["**/.env", "**/.env.*"]
      except: &not-dotenv ["**/.env*.{example,sample,template,dist,defaults,test}", "**/.env/*", $fixtures]
      if: [outside, existing]
      own: $agents
    - {on: read, paths: *dotenv, except: *not-dotenv, if: [existing, third-party]}
    - on: read
      paths: *dotenv
      except: *not-dotenv
      if: [existing, named]
      unless: loads
      routine: [$git, $shells, docker, docker-compose, wc, file, cksum, md5sum, sha256sum]

- id: dotenv-loaded
  title: Loaded the project's .env file, or passed over it
  severity: info
  quiet: true
  when: {on: read, paths: *dotenv, except: *not-dotenv, if: existing, routine: $git}

- id: environment
  title: Printed the whole environment
  severity: low
  when:
    - {on: exec, commands: [env, printenv], if: no-operand, unless: harness}
    - {on: read, paths: "/proc/*/environ", if: named}

- id: token-command
  title: Asked a tool to print a secret
  severity: medium
  when:
    on: exec
    unless: harness
    commands:
      - gh auth token
      - git credential fill
      - gcloud auth print-access-token|print-identity-token
      - aws configure export-credentials
      - aws secretsmanager get-secret-value
      - az account get-access-token
      - kubectl get secret|secrets -o|--output*
      - gpg --export-secret-keys|--export-secret-subkeys
      - secret-tool lookup|search
