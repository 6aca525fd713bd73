/* Writes a trace in the Trace Event format. Times are microseconds, written as integers so that no locale shows. */
#include "base/text.h"
#include "sched/trace_log.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    uint32_t track; /* 0 for an unused entry */
    uint32_t depth; /* of slices that have begun and not ended */
    bool blocked;
} json_track;

typedef struct {
    FILE *stream;
    uint64_t began_ns;
    json_track *tracks; /* an open-addressed table */
    size_t track_room;
} json_writer;

/* Leaves the object open. */
static void json_begin_event(json_writer *self, char phase, uint32_t track, uint64_t at_ns) {
    uint64_t ns = at_ns - self->began_ns;
    fprintf(self->stream, ",\n{\"ph\":\"%c\",\"pid\":%lu,\"tid\":%" PRIu32 ",\"ts\":%" PRIu64 ".%03u", phase,
            bobbin__os_process_id(), track, ns / 1000, (unsigned)(ns % 1000));
}

static json_track *json_find_track(json_writer *self, uint32_t track) {
    size_t index = track % self->track_room;
    while (self->tracks[index].track && self->tracks[index].track != track) index = (index + 1) % self->track_room;
    json_track *found = &self->tracks[index];
    if (found->track) return found;
    found->track = track;
    bool outside = track >= TRACE_FIRST_OUTSIDE_TRACK;
    json_begin_event(self, 'M', track, self->began_ns);
    fprintf(self->stream, ",\"name\":\"thread_name\",\"args\":{\"name\":\"%s %" PRIu32 "\"}}",
            outside ? "other thread" : "worker", outside ? track - TRACE_FIRST_OUTSIDE_TRACK : track - 1);
    return found;
}

static void json_write_arrow(json_writer *self, char phase, const trace_event *event) {
    json_begin_event(self, phase, event->track, event->at_ns);
    fprintf(self->stream, ",\"cat\":\"task\",\"name\":\"queued\",\"bp\":\"e\",\"id\":\"0x%" PRIx64 "\"}",
            event->subject);
}

static void json_write_begin(json_writer *self, const trace_event *event) {
    json_begin_event(self, 'B', event->track, event->at_ns);
    fputs(",\"cat\":\"task\",\"name\":", self->stream);
    if (event->name_bytes)
        bobbin__write_quoted(self->stream, (const char *)(event + 1), event->name_bytes, QUOTE_JSON);
    else
        fprintf(self->stream, "\"%s 0x%" PRIx64 "\"", event->subject ? "task" : "fork", event->value);
    fputc('}', self->stream);
    if (event->subject) json_write_arrow(self, 'f', event);
}

/* The monitor may find a worker blocked across several tasks, so these cannot be slices that nest among them. With no
 * reason, it writes the end. */
static void json_write_blocked(json_writer *self, json_track *track, const char *why, uint64_t at_ns) {
    json_begin_event(self, why ? 'b' : 'e', track->track, at_ns);
    fprintf(self->stream, ",\"cat\":\"blocking\",\"name\":\"worker %" PRIu32 " blocked\",\"id\":%" PRIu32,
            track->track - 1, track->track);
    if (why) fprintf(self->stream, ",\"args\":{\"why\":\"%s\"}", why);
    fputc('}', self->stream);
}

static void json_write_blocking(json_writer *self, json_track *track, worker_mode mode, uint64_t at_ns) {
    const char *why = mode == MODE_WAITING   ? "in a wait"
                      : mode == MODE_BLOCKED ? "announced"
                      : mode == MODE_LOOSE   ? "detected"
                                             : NULL;
    if (track->blocked) json_write_blocked(self, track, NULL, at_ns);
    if (why) json_write_blocked(self, track, why, at_ns);
    track->blocked = why != NULL;
}

static void json_write_end(json_writer *self, json_track *track, uint64_t at_ns) {
    track->depth--;
    json_begin_event(self, 'E', track->track, at_ns);
    fputc('}', self->stream);
}

static void json_write_event(json_writer *self, const trace_event *event) {
    json_track *track = json_find_track(self, event->track);
    switch ((trace_kind)event->kind) {
    case TRACE_SUBMIT:
        json_begin_event(self, 'X', event->track, event->at_ns);
        fputs(",\"dur\":0.001,\"cat\":\"task\",\"name\":\"submit\"}", self->stream);
        json_write_arrow(self, 's', event);
        break;
    case TRACE_BEGIN:
        track->depth++;
        json_write_begin(self, event);
        break;
    case TRACE_END:
        if (track->depth) json_write_end(self, track, event->at_ns);
        break;
    case TRACE_STEAL:
        json_begin_event(self, 'i', event->track, event->at_ns);
        fprintf(self->stream, ",\"s\":\"t\",\"name\":\"steal\",\"args\":{\"from\":%" PRIu64 "}}", event->value);
        break;
    case TRACE_MODE:
        json_write_blocking(self, track, (worker_mode)event->value, event->at_ns);
        break;
    case TRACE_THREADS:
        json_begin_event(self, 'C', event->track, event->at_ns);
        fprintf(self->stream, ",\"name\":\"threads\",\"args\":{\"workers\":%" PRIu64 "}}", event->value);
        break;
    }
}

#define EACH_TRACE_EVENT(event, log)                                                                                   \
    for (const trace_chunk *chunk = (log)->chunks; chunk; chunk = chunk->next)                                         \
        for (const trace_event *(event) = chunk->events; (event) < chunk->events + chunk->used;                        \
             (event) += trace_event_span((event)->name_bytes))

int bobbin__trace_write(const trace_log *log, const char *pool_name, FILE *stream) {
    /* There are no more tracks than changes of track. */
    json_writer self = {stream, log->began_ns, NULL, 1};
    uint32_t last_track = 0;
    EACH_TRACE_EVENT(event, log) {
        self.track_room += event->track != last_track ? 2 : 0;
        last_track = event->track;
    }
    self.tracks = calloc(self.track_room, sizeof *self.tracks);
    if (!self.tracks) return BOBBIN_NO_MEMORY;

    fprintf(stream, "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped_events\":%" PRIu64 "},\"traceEvents\":[\n",
            log->dropped);
    fprintf(stream, "{\"ph\":\"M\",\"pid\":%lu,\"name\":\"process_name\",\"args\":{\"name\":", bobbin__os_process_id());
    bobbin__write_quoted(stream, pool_name, SIZE_MAX, QUOTE_JSON);
    fputs("}}", stream);
    EACH_TRACE_EVENT(event, log) if (!ferror(stream)) json_write_event(&self, event);
    for (json_track *track = self.tracks; track < self.tracks + self.track_room; track++) {
        while (track->depth) json_write_end(&self, track, log->ended_ns);
        json_write_blocking(&self, track, MODE_IDLE, log->ended_ns);
    }
    if (log->dropped) {
        json_begin_event(&self, 'i', 0, log->ended_ns);
        fprintf(stream, ",\"s\":\"g\",\"name\":\"the trace was full: %" PRIu64 " events dropped\"}", log->dropped);
    }
    fputs("\n]}\n", stream);
    free(self.tracks);
    return stream_failed(stream) ? BOBBIN_IO_ERROR : 0;
}
