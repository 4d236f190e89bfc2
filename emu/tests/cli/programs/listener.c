// Listens on a loopback port and prints its number. Prints "connection" before it hangs up on each.
#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 8) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        return 1;
    dprintf(STDOUT_FILENO, "%d\nready\n", ntohs(address.sin_port));
    for (int peer; (peer = accept(listener, NULL, NULL)) >= 0; close(peer))
        dprintf(STDOUT_FILENO, "connection\n");
    return 1;
}
