/* Starts the real server on a free loopback port, once with each pool, and talks to it as a client would. */
#include "support.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t server;
static unsigned port;
static char body[128]; /* Of the last response. */

/* Returns false if the server ended without listening. */
static bool start_server(const char *pool, const char *option) {
    int output[2];
    CHECK_OK(pipe(output));
    server = fork();
    CHECK_THAT(server, >=, 0);
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* A failed check leaves no server behind. */
        dup2(output[1], STDOUT_FILENO);
        setenv("BOBBIN_CPUS", "2", 1);
        execl(SERVER_PATH, "server", "--timeout=1000000", "--idle=1000000", "--pool", pool, option, (char *)NULL);
        _exit(127);
    }
    close(output[1]);
    char line[64] = "";
    ssize_t length = read(output[0], line, sizeof line - 1);
    close(output[0]);
    if (length > 0) port = (unsigned)strtoul(strrchr(line, ':') + 1, NULL, 10);
    return length > 0;
}

static int exit_code(pid_t process) {
    int status;
    CHECK_EQ(waitpid(process, &status, 0), process);
    CHECK(WIFEXITED(status));
    return WEXITSTATUS(status);
}

/* Runs a scenario against each pool, and then expects a clean exit. */
static void with_each_pool(const char *option, void (*scenario)(void)) {
    for (int i = 0; i < 2; i++) {
        CHECK(start_server(i ? "libuv" : "bobbin", option));
        scenario();
        if (!server) continue;
        CHECK_OK(kill(server, SIGINT));
        CHECK_OK(exit_code(server));
    }
}

static void send_text(FILE *client, const char *text) {
    CHECK_EQ(send(fileno(client), text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

static FILE *connect_and_send(const char *text) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK_OK(connect(fd, (struct sockaddr *)&address, sizeof address));
    FILE *client = fdopen(fd, "r");
    CHECK(client);
    send_text(client, text);
    return client;
}

#define GET(path) "GET " path " HTTP/1.1\r\nHost: localhost\r\n\r\n"

/* Returns the next response's status, or 0 if the server closed the connection. */
static long read_response(FILE *client) {
    char line[128];
    if (!fgets(line, sizeof line, client)) return 0;
    long status = strtol(line + strlen("HTTP/1.1 "), NULL, 10);
    size_t length = 0;
    while (fgets(line, sizeof line, client) && *line != '\r')
        if (strstr(line, "Content-Length:") == line) length = strtoul(strchr(line, ' '), NULL, 10);
    CHECK_THAT(length, <, sizeof body);
    CHECK_EQ(fread(body, 1, length, client), length);
    body[length] = '\0';
    return status;
}

static long last_response(FILE *client) {
    long status = read_response(client);
    fclose(client);
    return status;
}

static long ask(const char *request) {
    return last_response(connect_and_send(request));
}

static void await_jobs(int count) {
    char expected[64];
    snprintf(expected, sizeof expected, "active %d\nslow_running %d\n", count, count);
    while (ask(GET("/status")) != 200 || strcmp(body, expected) != 0) sleep_us(1000);
}

static void answer_each_route(void) {
    CHECK_EQ(ask(GET("/hash/1")), 200);
    CHECK_OK(strcmp(body, "9e3779b97f4a7c15\n"));
    CHECK_EQ(ask(GET("/compute/2")), 200);
    CHECK_EQ(ask(GET("/sleep/2")), 200);
}

TEST(answers_each_route) {
    with_each_pool(NULL, answer_each_route);
}

static void refuse_bad_requests(void) {
    CHECK_EQ(ask(GET("/")), 404);
    CHECK_EQ(ask(GET("/hash/")), 404);
    CHECK_EQ(ask(GET("/hash/-1")), 404);
    CHECK_EQ(ask(GET("/sleep/99999999999999999999999")), 404);
    CHECK_EQ(ask("POST /hash/1 HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"), 501);
    char request[512];
    snprintf(request, sizeof request, GET("/%0400d"), 0);
    CHECK_EQ(ask(request), 414);
    FILE *client = connect_and_send("not HTTP\r\n\r\n");
    CHECK_EQ(read_response(client), 400);
    CHECK_EQ(last_response(client), 0);
}

TEST(refuses_bad_requests) {
    with_each_pool(NULL, refuse_bad_requests);
}

/* More than the server's input buffer holds, behind a slow request, and ending with one that is cut in two. */
static void answer_in_order(void) {
    FILE *client = connect_and_send(GET("/sleep/20"));
    for (int i = 0; i < 200; i++) send_text(client, GET("/hash/0") GET("/missing"));
    send_text(client, "GET /ha");
    CHECK_EQ(read_response(client), 200);
    for (int i = 0; i < 400; i++) CHECK_EQ(read_response(client), i % 2 ? 404 : 200);
    send_text(client, "sh/1 HTTP/1.1\r\nConnection: close\r\n\r\n");
    CHECK_EQ(read_response(client), 200);
    CHECK_EQ(last_response(client), 0);
}

TEST(answers_pipelined_requests_in_order) {
    with_each_pool(NULL, answer_in_order);
}

static void shed_and_recover(void) {
    enum { CLIENTS = 24 };
    FILE *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) clients[i] = connect_and_send(GET("/compute/100000"));
    /* No job ends, and few fit on the cores and in the queue, so the first answer is a refusal. */
    fd_set answered;
    FD_ZERO(&answered);
    for (int i = 0; i < CLIENTS; i++) FD_SET(fileno(clients[i]), &answered);
    CHECK_THAT(select(FD_SETSIZE, &answered, NULL, NULL, NULL), >, 0);
    for (int i = 0; i < CLIENTS; i++) {
        if (FD_ISSET(fileno(clients[i]), &answered)) CHECK_EQ(read_response(clients[i]), 503);
        fclose(clients[i]);
    }
    await_jobs(0);
    CHECK_EQ(ask(GET("/hash/1")), 200);
}

TEST(sheds_load_when_full) {
    with_each_pool("--capacity=2", shed_and_recover);
}

static void cancel_on_disconnect(void) {
    FILE *computing = connect_and_send(GET("/compute/100000")), *sleeping = connect_and_send(GET("/sleep/100000"));
    await_jobs(2);
    fclose(computing);
    await_jobs(1);
    fclose(sleeping);
    await_jobs(0);
}

TEST(cancels_on_disconnect) {
    with_each_pool(NULL, cancel_on_disconnect);
}

static void time_jobs_out(void) {
    FILE *client = connect_and_send(GET("/compute/100000") GET("/sleep/100000"));
    CHECK_EQ(read_response(client), 504);
    CHECK_EQ(last_response(client), 504);
    await_jobs(0);
}

TEST(times_requests_out) {
    with_each_pool("--timeout=30", time_jobs_out);
}

static void drop_a_silent_client(void) {
    CHECK_EQ(last_response(connect_and_send("GET /hash")), 0);
}

TEST(drops_a_silent_client) {
    with_each_pool("--idle=30", drop_a_silent_client);
}

static void end_on_sigterm(void) {
    FILE *idle = connect_and_send(GET("/hash/1"));
    CHECK_EQ(read_response(idle), 200);
    FILE *computing = connect_and_send(GET("/compute/100000")), *sleeping = connect_and_send(GET("/sleep/100000"));
    await_jobs(2);
    /* The answer to /status shows that the server has read this whole send, and so takes the job next. */
    FILE *brief = connect_and_send(GET("/status") GET("/sleep/100"));
    CHECK_EQ(read_response(brief), 200);
    CHECK_EQ(ask(GET("/status")), 200);

    uint64_t signalled = now_ns();
    CHECK_OK(kill(server, SIGTERM));
    CHECK_EQ(last_response(idle), 0);
    CHECK_EQ(last_response(brief), 200);
    CHECK_EQ(last_response(computing), 503);
    CHECK_EQ(last_response(sleeping), 503);
    CHECK_OK(exit_code(server));
    CHECK_THAT(now_ns() - signalled, <, BOBBIN_MS(2000));
    server = 0;
}

TEST(ends_within_two_seconds_of_sigterm) {
    with_each_pool(NULL, end_on_sigterm);
}

static void refuse_a_taken_port(void) {
    pid_t first = server;
    char option[32];
    snprintf(option, sizeof option, "--port=%u", port);
    CHECK(!start_server("bobbin", option));
    CHECK_EQ(exit_code(server), 1);
    server = first;
}

TEST(refuses_bad_options) {
    const char *bad[] = {"--pool=other", "--port=65536", "--capacity=0", "--timeout=1x", "--unknown", "extra"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        CHECK(!start_server("bobbin", bad[i]));
        CHECK_EQ(exit_code(server), 2);
    }
    with_each_pool(NULL, refuse_a_taken_port);
}
