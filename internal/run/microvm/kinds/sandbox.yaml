# For an agent that is not trusted: it works on a copy, and reaches only what the policy lists.
vm:
  mounts: [{path: ., mode: overlay}]
  network: policy
