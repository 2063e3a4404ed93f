# A sandbox that also keeps every packet and system call, unredacted.
vm:
  mounts: [{path: ., mode: overlay}]
  network: policy
  packets: true
  syscalls: all
