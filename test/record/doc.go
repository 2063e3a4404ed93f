// Package record tests the launcher, the recorder and the daemon through the
// built binary. Each test has a simulated machine of its own: a mount namespace with its
// own /etc, /run and /var/lib, and two ordinary users.
package record
