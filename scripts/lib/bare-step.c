// bare-step COUNT PROGRAM [ARGUMENT]...: single-steps a program, and does nothing else.
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    const pid_t child = count > 2 ? fork() : -1;
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(arguments[2], arguments + 2);
    }
    if (child <= 0)
        return 2;
    int status = 0;
    for (long left = atol(arguments[1]); waitpid(child, &status, 0) > 0 && WIFSTOPPED(status);) {
        if (left-- == 0)
            return kill(child, SIGKILL);
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
    }
    return 2;
}
