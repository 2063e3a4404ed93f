// Makes the calls that only 32-bit x86 has: socketcall, and those with 16-bit ids.
#include <linux/net.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SOCKETCALL(name, ...) syscall(SYS_socketcall, name, (long[]){__VA_ARGS__})

int main(void)
{
	struct sockaddr_in to = {AF_INET, htons(8000), {htonl(INADDR_LOOPBACK)}};
	struct iovec piece = {"four", 4};
	struct msghdr message = {&to, sizeof(to), &piece, 1};
	long fd = SOCKETCALL(SYS_SOCKET, AF_INET, SOCK_DGRAM, 0);

	SOCKETCALL(SYS_SENDMSG, fd, (long)&message, 0);
	SOCKETCALL(SYS_CONNECT, fd, (long)&to, sizeof(to));
	SOCKETCALL(SYS_SEND, fd, (long)"one", 3, 0);
	syscall(SYS_chown, "a", 0xffff, 0x10007);
	execl("./missing", "first", "second", NULL);
	return 0;
}
