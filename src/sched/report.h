/* Where failures go when nothing else can hear of them. */
#ifndef BOBBIN_SCHED_REPORT_H
#define BOBBIN_SCHED_REPORT_H

#include "sched/pool.h"

/* Calls the user's on_error, or the default one. The caller holds no lock. */
void bobbin__report(bobbin_pool *pool, const char *name, bobbin_fn *fn, void *arg, int code);
/* Writes the counts that the default handler has held back. */
void bobbin__report_flush(bobbin_pool *pool);

#endif
