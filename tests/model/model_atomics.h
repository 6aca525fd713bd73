/* The library's atomics, as steps of the model checker. An atomic is plain memory that holds its newest value; the
 * checker keeps the older ones. */
#ifndef BOBBIN_TESTS_MODEL_ATOMICS_H
#define BOBBIN_TESTS_MODEL_ATOMICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { MODEL_LOAD, MODEL_STORE, MODEL_EXCHANGE, MODEL_ADD, MODEL_SUB, MODEL_OR, MODEL_AND, MODEL_CAS } model_op;

/* One atomic operation in the source. */
typedef struct {
    const char *file, *function, *text, *order_name, *failure_name;
    unsigned line, bytes;
    model_op op;
    bool is_known; /* the checker has filled in the orders below, perhaps with weaker ones */
    int order, failure;
} model_site;

#ifdef __cplusplus
extern "C" {
#endif
/* Returns the value that was read; or for a CAS, whether it succeeded. */
uint64_t model_step(model_site *site, const void *object, uint64_t operand, void *expected);
#ifdef __cplusplus
}
#endif

#define ATOMIC(type) __typeof__(type)

#define MODEL_STEP(result_type, op, text, object, value, expected, order, failure)                                     \
    __extension__({                                                                                                    \
        static model_site site = {__FILE__, __func__, text, order, failure, __LINE__, sizeof(__typeof__(*(object))),   \
                                  op,       false,    0,    0};                                                        \
        result_type stepped =                                                                                          \
            (result_type)model_step(&site, object, (uint64_t)(__typeof__(*(object)))(value), expected);                \
        stepped;                                                                                                       \
    })
#define MODEL_PLAIN_STEP(op, text, object, value, order)                                                               \
    MODEL_STEP(__typeof__(*(object)), op, text, object, value, NULL, order, "relaxed")

#define LOAD(object, order) MODEL_PLAIN_STEP(MODEL_LOAD, "LOAD(" #object ")", object, 0, #order)
#define STORE(object, value, order) (void)MODEL_PLAIN_STEP(MODEL_STORE, "STORE(" #object ")", object, value, #order)
#define EXCHANGE(object, value, order) MODEL_PLAIN_STEP(MODEL_EXCHANGE, "EXCHANGE(" #object ")", object, value, #order)
#define FETCH_ADD(object, value, order) MODEL_PLAIN_STEP(MODEL_ADD, "FETCH_ADD(" #object ")", object, value, #order)
#define FETCH_SUB(object, value, order) MODEL_PLAIN_STEP(MODEL_SUB, "FETCH_SUB(" #object ")", object, value, #order)
#define FETCH_OR(object, value, order) MODEL_PLAIN_STEP(MODEL_OR, "FETCH_OR(" #object ")", object, value, #order)
#define FETCH_AND(object, value, order) MODEL_PLAIN_STEP(MODEL_AND, "FETCH_AND(" #object ")", object, value, #order)
#define CAS(object, expected, value, order, failure)                                                                   \
    MODEL_STEP(bool, MODEL_CAS, "CAS(" #object ")", object, value, expected, #order, #failure)

#endif
