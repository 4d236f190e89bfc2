// For programs that use a C library. They keep to what both glibc and musl offer.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "frame.h"

// Exits with no core, so that a program that could not set its scene never becomes a case.
#define CHECK(condition)        \
    do {                        \
        if (!(condition)) {     \
            perror(#condition); \
            _exit(1);           \
        }                       \
    } while (0)

INLINE void handle(int number, void (*handler)(int), int flags)
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

INLINE pthread_t start_thread(void *(*function)(void *), void *argument, size_t stack_size)
{
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, stack_size) == 0);
    CHECK(pthread_create(&thread, &attributes, function, argument) == 0);
    return thread;
}

// The least that glibc accepts on arm64.
#define SMALL_STACK (128 * 1024)
