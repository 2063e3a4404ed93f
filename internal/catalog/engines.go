package catalog

// RootEngineSockets returns the usual sockets of the container engines that run as root.
// Whoever may write to one can start a container that has the host's files.
func RootEngineSockets() []string {
	return []string{
		"/run/docker.sock", "/run/containerd/containerd.sock", "/run/podman/podman.sock", "/run/crio/crio.sock",
		"/var/lib/lxd/unix.socket", "/var/snap/lxd/common/lxd/unix.socket", "/var/lib/incus/unix.socket", "/run/incus/unix.socket",
	}
}
