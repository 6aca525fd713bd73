/* One client. It goes round READING, WORKING and WRITING, one request at a time and each under a time limit, and is
 * freed once its handles are closed and its job has ended. Everything here runs on the loop's thread. */
#include "server.h"

#include <http_parser.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* Once the server stops, a job has GRACE_MS to finish, and a client LINGER_MS to take its response. */
enum { GRACE_MS = 1000, LINGER_MS = 400 };

typedef struct connection {
    job work; /* First, so that a job leads to its connection. */
    const connection_settings *settings;
    LIST_ENTRY(connection) link;
    enum { READING, WORKING, WRITING, CLOSING } state;
    int holders; /* The open handles, and the job. */
    bool keep_alive;
    uv_tcp_t socket;
    uv_timer_t timer;
    uv_write_t write;
    http_parser parser;
    size_t path_length, input_length;
    char path[128], output[256], input[4096];
} connection;

static LIST_HEAD(, connection) connections;
static unsigned active_jobs;
static bool stopping;

static void parse_input(connection *client);
static void on_timeout(uv_timer_t *timer);

/* ---- Lifetime ---- */

static void let_go(connection *client) {
    if (--client->holders) return;
    LIST_REMOVE(client, link);
    if (stopping && LIST_EMPTY(&connections)) client->settings->on_idle();
    free(client);
}

static void on_closed(uv_handle_t *handle) {
    let_go(handle->data);
}

static void disconnect(connection *client) {
    if (client->state == CLOSING) return;
    if (client->state == WORKING) client->work.backend->cancel(&client->work);
    client->state = CLOSING;
    uv_close((uv_handle_t *)&client->socket, on_closed);
    uv_close((uv_handle_t *)&client->timer, on_closed);
}

static void limit_time(connection *client, uint64_t ms) {
    uv_timer_start(&client->timer, on_timeout, ms, 0);
}

static void on_timeout(uv_timer_t *timer) {
    connection *client = timer->data;
    if (client->state == WORKING)
        client->work.backend->cancel(&client->work);
    else
        disconnect(client);
}

/* ---- Reading ---- */

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    connection *client = handle->data;
    *buffer = uv_buf_init(client->input + client->input_length, sizeof client->input - client->input_length);
}

/* Reading goes on during a job, since that is how a disconnect shows. */
static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
    (void)buffer;
    connection *client = stream->data;
    if (count == UV_ENOBUFS)
        uv_read_stop(stream); /* Pipelined requests fill the input; await_request() resumes. */
    else if (count < 0)
        disconnect(client);
    else {
        client->input_length += (size_t)count;
        if (client->state == READING) parse_input(client);
    }
}

static void await_request(connection *client) {
    client->state = READING;
    client->path_length = 0;
    limit_time(client, client->settings->idle_ms);
    int code = uv_read_start((uv_stream_t *)&client->socket, on_alloc, on_read);
    if (code && code != UV_EALREADY)
        disconnect(client);
    else
        parse_input(client);
}

/* ---- Responding ---- */

static void on_written(uv_write_t *request, int status) {
    connection *client = request->handle->data;
    if (status || stopping || !client->keep_alive || client->state == CLOSING)
        disconnect(client);
    else
        await_request(client);
}

static void respond(connection *client, enum http_status status, const char *body) {
    int length = snprintf(
        client->output, sizeof client->output,
        "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: %s\r\n\r\n%s", status,
        http_status_str(status), strlen(body), client->keep_alive && !stopping ? "keep-alive" : "close", body);
    uv_buf_t buffer = uv_buf_init(client->output, (unsigned)length);
    client->state = WRITING;
    limit_time(client, stopping ? LINGER_MS : client->settings->idle_ms);
    if (uv_write(&client->write, (uv_stream_t *)&client->socket, &buffer, 1, on_written)) disconnect(client);
}

void job_finished(job *work, bool succeeded) {
    connection *client = (connection *)work;
    active_jobs--;
    if (client->state == WORKING && succeeded) {
        char body[32];
        snprintf(body, sizeof body, "%016" PRIx64 "\n", work->result);
        respond(client, HTTP_STATUS_OK, body);
    } else if (client->state == WORKING) {
        respond(client, stopping ? HTTP_STATUS_SERVICE_UNAVAILABLE : HTTP_STATUS_GATEWAY_TIMEOUT, "");
    }
    let_go(client);
}

static void handle_request(connection *client) {
    client->work = (job){.backend = client->settings->backend};
    if (client->parser.method != HTTP_GET) {
        respond(client, HTTP_STATUS_NOT_IMPLEMENTED, "");
    } else if (strcmp(client->path, "/status") == 0) {
        char body[64];
        snprintf(body, sizeof body, "active %u\nslow_running %u\n", active_jobs, routes_slow_running());
        respond(client, HTTP_STATUS_OK, body);
    } else if (!route_find(client->path, &client->work)) {
        respond(client, HTTP_STATUS_NOT_FOUND, "");
    } else if (!client->work.backend->start(&client->work)) {
        respond(client, HTTP_STATUS_SERVICE_UNAVAILABLE, "");
    } else {
        active_jobs++;
        client->holders++;
        client->state = WORKING;
        limit_time(client, client->settings->timeout_ms);
    }
}

/* ---- Parsing ---- */

static int on_path(http_parser *parser, const char *part, size_t length) {
    connection *client = parser->data;
    if (length >= sizeof client->path - client->path_length) return 1;
    memcpy(client->path + client->path_length, part, length);
    client->path_length += length;
    client->path[client->path_length] = '\0';
    return 0;
}

static int on_request_end(http_parser *parser) {
    connection *client = parser->data;
    client->keep_alive = http_should_keep_alive(parser) && !parser->upgrade;
    http_parser_pause(parser, 1);
    return 0;
}

static void parse_input(connection *client) {
    static const http_parser_settings callbacks = {.on_url = on_path, .on_message_complete = on_request_end};
    if (!client->input_length) return; /* To the parser, no bytes means the end of the stream. */
    size_t used = http_parser_execute(&client->parser, &callbacks, client->input, client->input_length);
    client->input_length -= used;
    memmove(client->input, client->input + used, client->input_length);

    enum http_errno outcome = HTTP_PARSER_ERRNO(&client->parser);
    if (outcome == HPE_PAUSED) {
        http_parser_pause(&client->parser, 0);
        handle_request(client);
    } else if (outcome != HPE_OK) {
        client->keep_alive = false;
        respond(client, outcome == HPE_CB_url ? HTTP_STATUS_URI_TOO_LONG : HTTP_STATUS_BAD_REQUEST, "");
    }
}

/* ---- All connections ---- */

void connection_accept(uv_stream_t *listener, const connection_settings *settings) {
    connection *client = calloc(1, sizeof *client);
    if (!client) {
        /* libuv would offer no other connection until this one is accepted. */
        fputs("server: out of memory\n", stderr);
        exit(1);
    }
    client->settings = settings;
    client->holders = 2;
    uv_tcp_init(listener->loop, &client->socket);
    uv_timer_init(listener->loop, &client->timer);
    http_parser_init(&client->parser, HTTP_REQUEST);
    client->socket.data = client->timer.data = client->parser.data = client;
    LIST_INSERT_HEAD(&connections, client, link);

    if (uv_accept(listener, (uv_stream_t *)&client->socket) || uv_tcp_nodelay(&client->socket, 1))
        disconnect(client);
    else
        await_request(client);
}

void connections_stop(const connection_settings *settings) {
    stopping = true;
    if (LIST_EMPTY(&connections)) settings->on_idle();
    for (connection *client = LIST_FIRST(&connections); client; client = LIST_NEXT(client, link)) {
        if (client->state == READING)
            disconnect(client);
        else if (client->state == WRITING)
            limit_time(client, LINGER_MS);
        else if (client->state == WORKING && uv_timer_get_due_in(&client->timer) > GRACE_MS)
            limit_time(client, GRACE_MS);
    }
}
