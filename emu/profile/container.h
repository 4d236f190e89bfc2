// Which container a process is in, as far as its control group tells.

#pragma once

#include <sys/types.h>

// Docker, containerd, CRI-O and Podman all name a container's group after its 64-digit id. Gives
// the innermost such id in the text of a /proc/PID/cgroup, or NULL. The caller frees it.
char *container_in_cgroups(const char *cgroups);

char *container_of_process(pid_t pid);
