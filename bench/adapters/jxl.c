#include "adapters/jxl_work.h"
#include "race.h"

#define EFFORT 4

typedef struct {
    uint32_t side;
    bytes original, file, decoded;
    runner own, chosen;
    void (*call)(void *);
} picture;

static void encode(void *arg) {
    const picture *self = arg;
    check_same_and_free(picture_encode(self->chosen, self->original, self->side, EFFORT), self->file);
}

static void decode(void *arg) {
    const picture *self = arg;
    check_same_and_free(picture_decode(self->chosen, self->file), self->decoded);
}

static double jxl_lap(void *arg, bool on_pool) {
    picture *self = arg;
    self->chosen = on_pool ? (runner){bobbin_jxl_runner, NULL} : self->own;
    return time_calls(self->call, self);
}

static void race_picture(const char *name, uint32_t side, void (*call)(void *)) {
    picture self = {.side = side, .original = picture_make(side), .call = call};
    self.own = (runner){JxlThreadParallelRunner, JxlThreadParallelRunnerCreate(NULL, bobbin_jobs_cpus(NULL))};
    self.file = picture_encode(self.own, self.original, side, EFFORT);
    self.decoded = picture_decode(self.own, self.file);
    race(name, jxl_lap, &self);
    JxlThreadParallelRunnerDestroy(self.own.opaque);
    free(self.original.data);
    free(self.file.data);
    free(self.decoded.data);
}

int main(void) {
    race_picture("jxl, encode 300 x 300", 300, encode);
    race_picture("jxl, encode 1024 x 1024", 1024, encode);
    race_picture("jxl, decode 300 x 300", 300, decode);
    race_picture("jxl, decode 1024 x 1024", 1024, decode);
    return 0;
}
