// Throws through a frame with a destructor, and prints "done" once it has caught that.
#include "ready.h"

static int destroyed;

struct guard {
    ~guard()
    {
        destroyed++;
    }
};

FRAME void thrower()
{
    throw 1;
}

FRAME void middle()
{
    guard held;
    thrower();
}

extern "C" FRAME void perform()
{
    try {
        middle();
    } catch (int) {
        _exit(destroyed != 1 || write(STDOUT_FILENO, "done\n", 5) != 5);
    }
}

int main()
{
    perform();
}
