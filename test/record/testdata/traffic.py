# Moves known numbers of bytes, to the servers of hosts_test.go at the address in argv[1].
import os, select, signal, socket, subprocess, sys

address = sys.argv[1]


def exchange(s, size):
    s.sendall(b"x" * size)
    while size:
        size -= len(s.recv(size))


def udp():
    return socket.socket(socket.AF_INET, socket.SOCK_DGRAM)


with socket.create_connection((address, 7001)) as s:
    exchange(s, 5000)
with udp() as s:
    s.connect((address, 7002))
    exchange(s, 300)
with udp() as s:
    for size in 100, 20, 3:
        s.sendto(b"x" * size, (address, 7003))
        s.recvfrom(512) if size > 3 else s.recv(512)

# Nothing listens on these two ports. The second connect's error is never asked for.
subprocess.run(["curl", "-s", f"http://{address}:7008/"])
with socket.socket() as s:
    s.setblocking(False)
    s.connect_ex((address, 7009))
    select.select([], [s], [])

if os.fork() == 0:
    s = socket.create_connection((address, 7004))
    exchange(s, 4000)
    os.kill(os.getpid(), signal.SIGKILL)
os.wait()
