/* An HTTP server that does its IO on a libuv loop and its work on a pool.
 *
 *     main.c        options, the listener, signals
 *     connection.c  HTTP, time limits, disconnects
 *     routes.c      the work
 *     on_bobbin.c   hands the work to bobbin
 *     on_libuv.c    hands it to uv_queue_work(), for comparison */
#ifndef SERVER_H
#define SERVER_H

#include "bobbin.h"

#include <stdatomic.h>
#include <uv.h>

typedef struct job job;

/* A place to run jobs. All but `cancelled` are for the loop's thread. */
typedef struct {
    const char *name;
    /* Returns NULL, or what went wrong. */
    const char *(*open)(uv_loop_t *loop, size_t capacity);
    /* False if the job is refused. Otherwise job_finished() follows, from the loop. */
    bool (*start)(job *work);
    void (*cancel)(job *work);
    /* For the job's own thread. */
    bool (*cancelled)(job *work);
    /* Once no job is left. */
    void (*close)(void);
} backend;

extern const backend on_bobbin, on_libuv;

typedef struct {
    const char *prefix; /* The path, up to its number. */
    bobbin_fn *run;     /* Takes the job. Returns 0, or BOBBIN_CANCELLED if it stopped early. */
    bobbin_lane lane;
} route;

struct job {
    const backend *backend;
    const route *route;
    uint64_t amount, result;
    union {
        bobbin_task *task;
        struct {
            uv_work_t request;
            atomic_bool cancelled;
            int code;
        } uv;
    };
};

/* Sets the job's route and amount. False if there is no such path. */
bool route_find(const char *path, job *work);
/* How many /compute and /sleep jobs are on a thread now. */
unsigned routes_slow_running(void);
/* Reads a whole string of digits, up to `most`. */
bool parse_number(const char *text, uint64_t most, uint64_t *out);

void job_finished(job *work, bool succeeded);

typedef struct {
    const backend *backend;
    uint64_t timeout_ms;   /* For a job, from its request's last byte. */
    uint64_t idle_ms;      /* For a client to send a whole request, or to take a response. */
    void (*on_idle)(void); /* Hears, after connections_stop(), that the last connection is gone. */
} connection_settings;

void connection_accept(uv_stream_t *listener, const connection_settings *settings);
/* Closes each connection as soon as it owes no response. Jobs that take over a second more are cancelled. */
void connections_stop(const connection_settings *settings);

#endif
