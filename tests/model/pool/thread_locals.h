/* Comes before every source. The model's threads share one real thread, so each thread-local becomes a call that finds
 * the caller's copy, and its declaration becomes that function's. */
#ifndef BOBBIN_TESTS_MODEL_THREAD_LOCALS_H
#define BOBBIN_TESTS_MODEL_THREAD_LOCALS_H

#define BOBBIN_NO_INLINE
#define __thread // NOLINT(bugprone-reserved-identifier)
#define tls_model(name) unused
#define bobbin__self (*model_self())
#define bobbin_plain_joins (*model_plain_joins())

#endif
