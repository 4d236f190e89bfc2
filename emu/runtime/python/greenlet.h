// greenlet, which gevent and eventlet run on. A greenlet lives on its thread's own stack, from the
// depth at which it was started, and a switch copies parts of that stack out and in. So what lies
// above a greenlet's first frame belongs to any other, though unwind data leads on into it.

#pragma once

#include "table/provider.h"

// Rows that end a stack at that frame, and stop one that is half switched. NULL for other modules.
struct provider *greenlet_provider(struct module *module);
