// Someone else's unwinder, as --unwinder names it: a program that speaks docs/protocol.md.
//
// Each thread that uses an adapter gets a process of its own, which starts on first use and serves
// until the adapter is freed. Once one has failed, the adapter gives nothing but errors, so that a
// program that hangs is waited for only once.

#pragma once

#include "adapter/client.h"

#define ADAPTER_DEFAULT_TIMEOUT 30

// The code of an error that is the adapter's fault. Its message names the command.
#define ADAPTER_FAILED EPROTO

struct adapter;

struct adapters VECTOR_OF(struct adapter *);

// `command` is a shipped name or a command for sh. The timeout is in seconds; 0 is the default.
struct adapter *adapter_new(const char *command, uint64_t timeout);

// Another of the same command, which fails or lasts on its own.
struct adapter *adapter_copy(const struct adapter *adapter);

// Ends its processes. Stacks that it has given must not be used afterwards.
void adapter_free(struct adapter *adapter);
DEFINE_CLEANUP(adapter)

const char *adapter_command(const struct adapter *adapter);

// The calling thread's client, which the adapter owns.
MUST_CHECK struct error *adapter_client(struct adapter *adapter, struct client **out);

// What the calling thread's process said of itself. The adapter owns it.
MUST_CHECK struct error *adapter_hello(struct adapter *adapter, const struct hello **out);

// Marks the adapter as failed, and returns the error with its command in front. NULL stays NULL.
MUST_CHECK struct error *adapter_blame(struct adapter *adapter, struct error *error);
