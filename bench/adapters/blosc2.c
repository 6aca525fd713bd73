#include "adapters/blosc2_work.h"
#include "race.h"

typedef struct {
    int32_t size;
    void (*call)(void *);
} job;

static void pack(void *self) {
    chunk_pack(self);
}

static void unpack(void *self) {
    chunk_unpack(self);
}

static double blosc2_lap(void *arg, bool on_pool) {
    const job *self = arg;
    int16_t threads = bobbin_blosc2_use(NULL);
    if (!on_pool) blosc2_set_threads_callback(NULL, NULL);
    chunk data = chunk_open(self->size, threads, BLOSC_NOFILTER);
    chunk_pack(&data);
    double time = time_calls(self->call, &data);
    chunk_unpack(&data);
    chunk_close(&data);
    return time;
}

int main(void) {
    race("blosc2, compress 256 KiB", blosc2_lap, &(job){256 << 10, pack});
    race("blosc2, compress 8 MiB", blosc2_lap, &(job){8 << 20, pack});
    race("blosc2, decompress 256 KiB", blosc2_lap, &(job){256 << 10, unpack});
    race("blosc2, decompress 8 MiB", blosc2_lap, &(job){8 << 20, unpack});
    return 0;
}
