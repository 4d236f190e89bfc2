#include "adapter/adapter.h"

#include <pthread.h>
#include <stdatomic.h>

struct job {
    pthread_t thread;
    struct client *client;
};

struct adapter {
    char *command;
    uint64_t timeout;
    atomic_bool has_failed;

    pthread_mutex_t lock;
    struct VECTOR_OF(struct job) jobs;
};

struct adapter *adapter_new(const char *command, uint64_t timeout)
{
    struct adapter *adapter = NEW(struct adapter);
    adapter->command = copy_text(command);
    adapter->timeout = timeout ? timeout : ADAPTER_DEFAULT_TIMEOUT;
    pthread_mutex_init(&adapter->lock, NULL);
    return adapter;
}

struct adapter *adapter_copy(const struct adapter *adapter)
{
    return adapter_new(adapter->command, adapter->timeout);
}

void adapter_free(struct adapter *adapter)
{
    if (!adapter)
        return;
    vector_each(job, &adapter->jobs) {
        if (!adapter->has_failed)
            client_finish(job->client);
        client_free(job->client);
    }
    pthread_mutex_destroy(&adapter->lock);
    free(adapter->jobs.items);
    free(adapter->command);
    free(adapter);
}

const char *adapter_command(const struct adapter *adapter)
{
    return adapter->command;
}

static struct client *find_client(struct adapter *adapter)
{
    struct client *found = NULL;
    pthread_mutex_lock(&adapter->lock);
    vector_each(job, &adapter->jobs) {
        if (pthread_equal(job->thread, pthread_self()))
            found = job->client;
    }
    pthread_mutex_unlock(&adapter->lock);
    return found;
}

struct error *adapter_client(struct adapter *adapter, struct client **out)
{
    if (adapter->has_failed)
        return adapter_blame(adapter, error_new("not asked, since it has failed before"));
    *out = find_client(adapter);
    if (*out)
        return NULL;
    TRY(adapter_blame(adapter, client_start(adapter->command, adapter->timeout, out)));
    pthread_mutex_lock(&adapter->lock);
    vector_push(&adapter->jobs, (struct job){pthread_self(), *out});
    pthread_mutex_unlock(&adapter->lock);
    return NULL;
}

struct error *adapter_hello(struct adapter *adapter, const struct hello **out)
{
    struct client *client = NULL;
    TRY(adapter_client(adapter, &client));
    *out = &client->hello;
    return NULL;
}

struct error *adapter_blame(struct adapter *adapter, struct error *error)
{
    if (!error)
        return NULL;
    adapter->has_failed = true;
    error->code = ADAPTER_FAILED;
    error_prefix(error, "unwinder '%s'", adapter->command);
    return error;
}
