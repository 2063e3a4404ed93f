// Changes files from two processes, under a fast timer whose handler lacks SA_RESTART, and prints
// how many calls failed with EINTR. It exits with 1 if a call failed in another way.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static int interrupted;

static void on_alarm(int signal) {}

// A call that ran twice, or with other arguments, would make the next one fail.
#define MUST(call) \
	while ((call) < 0) { \
		if (errno != EINTR) \
			perror(#call), exit(1); \
		interrupted++; \
	}

int main(int argc, char **argv)
{
	int rounds = atoi(argv[1]), interval = atoi(argv[2]), fd;
	pid_t child = fork();
	char *dir = child ? "parent" : "child";
	MUST(mkdir(dir, 0700));
	MUST(chdir(dir));
	MUST(mkfifo("fifo", 0600));

	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, interval}}, NULL);
	for (int i = 0; i < rounds; i++) {
		MUST(mkdir("d", 0700));
		MUST(fd = open("d/a", O_WRONLY | O_CREAT | O_EXCL, 0600));
		close(fd);
		MUST(rename("d/a", "b"));
		MUST(unlink("b"));
		MUST(rmdir("d"));
	}

	int status = 0;
	while (child && wait(&status) < 0 && errno == EINTR)
		;
	// A FIFO without a reader really waits, so a signal must still end its open.
	if (open("fifo", O_WRONLY) >= 0 || errno != EINTR)
		perror("open a FIFO"), exit(1);
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	printf("%d\n", interrupted);
	return status != 0;
}
