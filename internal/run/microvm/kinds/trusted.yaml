# For everyday work that should only stay out of the rest of the machine.
vm:
  mounts: [{path: ., mode: rw}]
  network: open
