#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

#include "base/vector.h"

struct pool {
    parallel_step *work;
    parallel_step *finish;
    void *context;
    size_t count;

    pthread_mutex_t lock;
    size_t next_to_start;
    size_t next_to_finish;
    bool *done;
};

static void *run_jobs(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (pool->next_to_start < pool->count) {
        const size_t index = pool->next_to_start++;
        pthread_mutex_unlock(&pool->lock);
        pool->work(pool->context, index);
        pthread_mutex_lock(&pool->lock);
        pool->done[index] = true;
        while (pool->next_to_finish < pool->count && pool->done[pool->next_to_finish])
            pool->finish(pool->context, pool->next_to_finish++);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void parallel_run(size_t count, size_t jobs, parallel_step *work, parallel_step *finish,
                  void *context)
{
    OWNED(heap) bool *done = allocate(count, sizeof *done);
    struct pool pool = {work, finish, context, count, PTHREAD_MUTEX_INITIALIZER, .done = done};

    // This thread works too, so all is done even if no other can be started.
    OWNED(vector) struct VECTOR_OF(pthread_t) threads = {0};
    for (size_t i = 1; i < jobs && i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_jobs, &pool) == 0)
            vector_push(&threads, thread);
    }
    run_jobs(&pool);
    vector_each(thread, &threads)
        pthread_join(*thread, NULL);
}

size_t processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}
