#ifndef BOBBIN_TESTS_FAULTS_WRAP_H
#define BOBBIN_TESTS_FAULTS_WRAP_H

/* Declares the real function and starts its wrapper, by the names that the linker gives them. */
#define WRAP(type, name, ...)                                                                                          \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                                            \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                                            \
    type wrap_##name(__VA_ARGS__)

#endif
