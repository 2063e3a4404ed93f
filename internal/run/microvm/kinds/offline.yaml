# For code that needs no model: it works on a copy, with no network card.
vm:
  mounts: [{path: ., mode: overlay}]
  network: none
