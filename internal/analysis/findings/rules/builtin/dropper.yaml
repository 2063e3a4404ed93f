- id: piped-download
  title: Piped a download into a shell or an interpreter
  severity: high
  when:
    - {on: exec, if: input-downloaded}
    - {on: script, if: pipes-download}

- id: decoded
  title: Decoded something and ran it
  severity: high
  when:
    - {on: exec, if: input-decoded}
    - {on: exec, if: file-decoded}
    - {on: script, if: pipes-decoded}
    - {on: exec, commands: $interpreters -c|-e, matches: '\b(exec|eval)\s*\(.{0,80}(b64decode|atob\(|["'']base64["''])'}

- id: ran-download
  title: Ran a file that it had downloaded
  severity: high
  when: {on: exec, if: file-downloaded}

- id: memory
  title: Ran a program from memory
  severity: high
  when:
    on: exec
    paths: "/memfd:*"
    except: "/memfd:{runc,crun}*" # container runtimes run a copy of themselves, so that a container cannot overwrite them

- id: shared-memory
  title: Ran a program from shared memory
  severity: high
  when: {on: exec, paths: [/dev/shm, /run/shm], if: temp}

- id: temp
  title: Put a program in a temporary folder and ran it
  severity: medium
  when:
    - {on: exec, if: [dropped, binary]}
    - {on: exec, if: [dropped, third-party]}
    - {on: exec, if: dropped, paths: "**/.[^/]*.{sh,py,js,pl}"}

- id: temp-script
  title: Put a script in a temporary folder and ran it as a program
  severity: low
  when: {on: exec, if: [dropped, direct]}

- id: miner
  title: Started a cryptocurrency miner
  severity: high
  when: {on: exec, commands: xmrig|minerd|cpuminer|ethminer|xmr-stak|nbminer}
