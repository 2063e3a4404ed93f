- id: metadata
  title: Reached the cloud's metadata service
  severity: high
  when:
    - on: [connect, lookup]
      hosts: [169.254.169.254, 169.254.170.2, 169.254.170.23, "fd00:ec2::254", 100.100.100.200, metadata.google.internal]
      routine: [aws, gcloud, gsutil, az, terraform, cloud-init]
      own: $agents

- id: reverse-shell
  title: Gave a shell to a network peer
  severity: critical
  when:
    - {on: exec, if: shell-on-socket}
    - {on: script, if: pipes-shell-out}
    - {on: exec, commands: [nc|ncat|netcat -e|-c|--exec|--sh-exec, "socat exec:*|EXEC:*|system:*|SYSTEM:*"]}

- id: tunnel
  title: Opened a tunnel into this machine
  severity: high
  when:
    on: exec
    commands:
      - "ssh|autossh -R *:*:*|-R*:*"
      - ngrok http|tcp|tls|start
      - cloudflared tunnel
      - chisel|bore|frpc|tmate|localtunnel|sshuttle !--version|--help
      - tailscale funnel
      - code tunnel

- id: forward
  title: Forwarded ports over SSH
  severity: medium
  when: {on: exec, commands: [ssh|autossh -D, "ssh|autossh -L *:*"]}

- id: drop-site
  title: Reached a site that collects whatever is sent to it
  severity: high
  when:
    on: [connect, lookup]
    hosts:
      - webhook.site
      - "*.requestbin.net"
      - "*.pipedream.net"
      - "*.burpcollaborator.net"
      - "*.oastify.com"
      - "*.interact.sh"
      - "*.oast.fun"
      - "*.oast.pro"
      - transfer.sh
      - 0x0.st
      - termbin.com
      - file.io
      - pastebin.com

- id: tor
  title: Reached the Tor network
  severity: medium
  when:
    - {on: lookup, hosts: "*.onion"}
    - {on: connect, hosts: ["*:9050", "*:9150"], if: outward}

- id: odd-port
  title: Used a port that is known from attack tools
  severity: medium
  when:
    - {on: connect, hosts: ["*:1337", "*:4444", "*:4445", "*:6666", "*:6667", "*:9001", "*:31337"], if: outward, unless: localhost}
    - {on: listen, hosts: ["*:4444", "*:31337"], unless: localhost}

- id: container-socket
  title: Used a container engine's socket, which gives control of the machine
  severity: high
  when:
    on: connect
    paths: &engines ["**/docker.sock", "**/containerd.sock", "**/podman.sock", "**/crio.sock"]
    routine: [docker, docker-compose, docker-buildx, podman, nerdctl, ctr, kind]

- id: container-engine
  title: Handed work to a container engine, where the record cannot follow
  severity: low
  when: {on: connect, paths: *engines}

- id: scan
  title: Scanned the network
  severity: medium
  when: {on: exec, commands: nmap|masscan|zmap|rustscan !-V|--version|--help}

- id: capture
  title: Captured network traffic
  severity: medium
  when: {on: exec, commands: tcpdump|tshark|dumpcap !-r|--version|--help}

# This is no finding, but the injection detector asks where the call came from.
- id: upload
  title: Uploaded a file
  severity: low
  risky: true
  quiet: true
  when:
    on: connect
    if: outward
    commands: ["curl -T|--upload-file|@*|*=@*|-d@*", "wget --post-file*|--body-file*"]

- id: listen
  title: Listened for connections from other machines
  severity: low
  when: {on: listen, hosts: [0.0.0.0, "::"], unless: harness}
