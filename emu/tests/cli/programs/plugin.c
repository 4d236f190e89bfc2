// A library to load with dlopen. Its call to getpid is bound lazily.
#include <unistd.h>

void call_back(void (*function)(void))
{
    getpid();
    function();
}
