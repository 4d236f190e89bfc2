// Waits below a member function of a class template, in a namespace.
#include "ready.h"

namespace shop
{
template <typename Item> struct Queue {
    FRAME void wait(Item, const char *) const
    {
        announce_and_wait();
    }
};
} // namespace shop

int main()
{
    shop::Queue<int>().wait(1, "");
}
