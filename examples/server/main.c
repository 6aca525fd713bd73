/* Reads the options, listens on loopback, and stops on SIGTERM or SIGINT. */
#include "server.h"

#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: server [--pool bobbin|libuv] [--port N] [--capacity N] [--timeout MS] [--idle MS]\n"
                            "Serves GET /hash/ROUNDS, /compute/MS, /sleep/MS and /status on 127.0.0.1.\n"
                            "Defaults: bobbin, any free port, 1024 jobs, 5000 ms a job, 30000 ms for a client.\n";

static connection_settings settings = {.backend = &on_bobbin, .timeout_ms = 5000, .idle_ms = 30000};
static uint64_t port, capacity = 1024;
static uv_tcp_t listener;
static uv_signal_t signals[2];

static bool parse_option(int letter, const char *value) {
    switch (letter) {
    case 'b':
        settings.backend = strcmp(value, on_libuv.name) == 0 ? &on_libuv : &on_bobbin;
        return strcmp(value, settings.backend->name) == 0;
    case 'p':
        return parse_number(value, UINT16_MAX, &port);
    case 'c':
        return parse_number(value, INT32_MAX, &capacity) && capacity;
    case 't':
        return parse_number(value, INT32_MAX, &settings.timeout_ms) && settings.timeout_ms;
    case 'i':
        return parse_number(value, INT32_MAX, &settings.idle_ms) && settings.idle_ms;
    default:
        return false;
    }
}

static bool parse_options(int argc, char **argv) {
    static const struct option known[] = {
        {"pool", required_argument, NULL, 'b'},     {"port", required_argument, NULL, 'p'},
        {"capacity", required_argument, NULL, 'c'}, {"timeout", required_argument, NULL, 't'},
        {"idle", required_argument, NULL, 'i'},     {0},
    };
    for (int letter, index; (letter = getopt_long(argc, argv, "", known, &index)) != -1;) {
        if (parse_option(letter, optarg)) continue;
        if (letter != '?') fprintf(stderr, "server: bad value for --%s: %s\n", known[index].name, optarg);
        return false;
    }
    return optind == argc;
}

static void require(const char *step, const char *trouble) {
    if (!trouble) return;
    fprintf(stderr, "server: cannot %s: %s\n", step, trouble);
    exit(1);
}

static void require_uv(const char *step, int code) {
    require(step, code ? uv_strerror(code) : NULL);
}

static void on_connection(uv_stream_t *stream, int status) {
    if (status == 0)
        connection_accept(stream, &settings);
    else
        fprintf(stderr, "server: cannot accept: %s\n", uv_strerror(status));
}

static void on_signal(uv_signal_t *handle, int number) {
    (void)handle, (void)number;
    if (uv_is_closing((uv_handle_t *)&listener)) return;
    uv_close((uv_handle_t *)&listener, NULL);
    connections_stop(&settings);
}

static void on_idle(void) {
    settings.backend->close();
    for (int i = 0; i < 2; i++) uv_close((uv_handle_t *)&signals[i], NULL);
}

static int listen_on_loopback(uv_loop_t *loop) {
    struct sockaddr_in address;
    int size = sizeof address;
    int code = uv_ip4_addr("127.0.0.1", (int)port, &address);
    if (!code) code = uv_tcp_init(loop, &listener);
    if (!code) code = uv_tcp_bind(&listener, (struct sockaddr *)&address, 0);
    if (!code) code = uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection);
    if (!code) code = uv_tcp_getsockname(&listener, (struct sockaddr *)&address, &size);
    if (!code) port = ntohs(address.sin_port);
    return code;
}

int main(int argc, char **argv) {
    if (!parse_options(argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }
    settings.on_idle = on_idle;
    signal(SIGPIPE, SIG_IGN);

    uv_loop_t loop;
    require_uv("make a loop", uv_loop_init(&loop));
    require_uv("listen", listen_on_loopback(&loop));
    require("start the pool", settings.backend->open(&loop, capacity));
    for (int i = 0; i < 2; i++) {
        require_uv("watch signals", uv_signal_init(&loop, &signals[i]));
        require_uv("watch signals", uv_signal_start(&signals[i], on_signal, i ? SIGINT : SIGTERM));
    }
    printf("http://127.0.0.1:%u\n", (unsigned)port);
    fflush(stdout);

    uv_run(&loop, UV_RUN_DEFAULT);
    require_uv("close the loop", uv_loop_close(&loop));
    return 0;
}
