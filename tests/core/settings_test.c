#include "core/settings.h"
#include "support.h"

#include <string.h>

enum { UNTOUCHED = 12345, STACK = 8 << 20 };

static unsigned parsed(const char *text, int code) {
    unsigned cpus = UNTOUCHED;
    CHECK_EQ(bobbin__parse_cpus(text, &cpus), code);
    return cpus;
}

TEST(cpus_are_read_with_spaces_round_them_and_blank_is_unset) {
    CHECK_EQ(parsed("1", 0), 1);
    CHECK_EQ(parsed(" \t+064\r\n", 0), 64);
    CHECK_EQ(parsed("32767", 0), BOBBIN_THREAD_LIMIT);
    CHECK_EQ(parsed("", 0), 0);
    CHECK_EQ(parsed(" \n", 0), 0);
}

TEST(malformed_cpus_are_refused) {
    static const char *const texts[] = {"0",    "-1",  "+",        "++1",   "1 2",        "2x",
                                        "0x10", "1.5", "\xd9\xa3", "32768", "4294967297", "18446744073709551617"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) CHECK_EQ(parsed(texts[i], BOBBIN_INVALID), UNTOUCHED);
}

TEST(zero_options_get_defaults_and_others_are_kept) {
    bobbin_pool_options blank = {0};
    CHECK_OK(bobbin__settle_options(&blank));
    CHECK(strcmp(blank.name, "bobbin") == 0 && blank.overflow == BOBBIN_BLOCK);
    CHECK(blank.keep_alive_ns && blank.capacity && blank.stack_size && blank.batch_percent &&
          blank.batch_percent < 100);

    bobbin_pool_options given = {.name = "",
                                 .keep_alive_ns = 1,
                                 .capacity = 2,
                                 .stack_size = BOBBIN_SIZE_LIMIT,
                                 .batch_percent = 100,
                                 .overflow = BOBBIN_DROP_OLDEST};
    CHECK_OK(bobbin__settle_options(&given));
    CHECK(!*given.name && given.keep_alive_ns == 1 && given.capacity == 2 && given.stack_size == BOBBIN_SIZE_LIMIT);
    CHECK(given.batch_percent == 100 && given.overflow == BOBBIN_DROP_OLDEST);
}

TEST(options_out_of_range_are_refused) {
    bobbin_pool_options wrong[] = {{.batch_percent = 101},
                                   {.stack_size = BOBBIN_SIZE_LIMIT + 1},
                                   {.overflow = (bobbin_overflow)(BOBBIN_DROP_OLDEST + 1)},
                                   {.overflow = (bobbin_overflow)-1}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        CHECK_EQ(bobbin__settle_options(&wrong[i]), BOBBIN_INVALID);
}

static unsigned default_max_threads(unsigned cpus, uint64_t address_space) {
    pool_size size = {0};
    CHECK_OK(bobbin__settle_size(&size, (machine_size){cpus, address_space}, STACK));
    return size.max_threads;
}

TEST(default_max_threads_follows_the_cores_and_the_address_space) {
    CHECK_EQ(default_max_threads(2, UINT64_MAX), 512);
    CHECK_EQ(default_max_threads(256, UINT64_MAX), 4 * 256);
    CHECK_EQ(default_max_threads(100000, UINT64_MAX), BOBBIN_THREAD_LIMIT);
    CHECK_EQ(default_max_threads(2, 40 * (uint64_t)STACK), 10);
    CHECK_EQ(default_max_threads(2, STACK), 2);
}

static void check_size(pool_size asked, machine_size machine) {
    pool_size size = asked;
    bool is_valid = asked.cpus <= BOBBIN_THREAD_LIMIT && asked.max_threads <= BOBBIN_THREAD_LIMIT &&
                    asked.min_threads <= (asked.max_threads ? asked.max_threads : BOBBIN_THREAD_LIMIT);
    CHECK_EQ(bobbin__settle_size(&size, machine, STACK), is_valid ? 0 : BOBBIN_INVALID);
    if (!is_valid) return;
    CHECK(1 <= size.cpus && size.cpus <= size.max_threads && size.max_threads <= BOBBIN_THREAD_LIMIT);
    CHECK(size.min_threads == asked.min_threads && size.min_threads <= size.max_threads);
    CHECK_EQ(size.max_is_firm, asked.max_threads != 0);
    CHECK(!size.max_is_firm || size.max_threads == asked.max_threads);
    CHECK(size.cpus == (asked.cpus ? asked.cpus : machine.cpus) || (size.max_is_firm && size.cpus == size.max_threads));
}

TEST(every_mix_of_sizes_is_refused_or_made_consistent) {
    static const unsigned counts[] = {0, 1, 2, 64, 1000, BOBBIN_THREAD_LIMIT, BOBBIN_THREAD_LIMIT + 1, UINT32_MAX};
    for (unsigned mix = 0; mix < 8 * 8 * 8; mix++) {
        pool_size asked = {
            .cpus = counts[mix % 8], .min_threads = counts[mix / 8 % 8], .max_threads = counts[mix / 64]};
        check_size(asked, (machine_size){2, 1 << 20});
        check_size(asked, (machine_size){64, UINT64_MAX});
    }
}
