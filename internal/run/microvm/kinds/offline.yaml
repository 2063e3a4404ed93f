# For code that needs no model: it works on a copy, with no network interface.
vm:
  mounts: [{path: ., mode: overlay}]
  network: none
