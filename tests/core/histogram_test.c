#include "core/histogram.h"
#include "support.h"

static uint64_t percentile_of(histogram *self, unsigned percent) {
    histogram_sum sum = {0};
    histogram_add_to(self, &sum);
    return histogram_percentile(&sum, percent);
}

static uint64_t reported_for(uint64_t ns) {
    histogram self = {0};
    histogram_record(&self, ns, 1);
    return percentile_of(&self, 50);
}

TEST(histogram_buckets_meet_and_catch_both_extremes) {
    CHECK_EQ(percentile_of(&(histogram){0}, 50), 0);
    CHECK_EQ(reported_for(0), histogram_bucket_end(0));
    CHECK_EQ(reported_for(UINT64_MAX), histogram_bucket_end(HISTOGRAM_BUCKETS - 1));
    for (unsigned bucket = 0; bucket + 1 < HISTOGRAM_BUCKETS; bucket++) {
        uint64_t end = histogram_bucket_end(bucket);
        CHECK_EQ(reported_for(end - 1), end);
        CHECK_EQ(reported_for(end), histogram_bucket_end(bucket + 1));
    }
}

TEST(percentiles_are_above_the_truth_by_at_most_half) {
    uint64_t random = 1;
    for (unsigned round = 0; round < 100; round++) {
        histogram self = {0};
        uint64_t sorted_ns[101] = {1 << HISTOGRAM_SHIFT};
        for (unsigned i = 1; i <= 100; i++) {
            sorted_ns[i] = sorted_ns[i - 1] + random_next(&random) % (sorted_ns[i - 1] / 4);
            histogram_record(&self, sorted_ns[i], 1);
        }
        for (unsigned percent = 1; percent <= 100; percent++) {
            CHECK_THAT(percentile_of(&self, percent), >, sorted_ns[percent]);
            CHECK_THAT(percentile_of(&self, percent), <=, sorted_ns[percent] * 3 / 2);
        }
    }
}

TEST(histograms_add_up_by_weight) {
    histogram quick = {0};
    histogram slow = {0};
    histogram_record(&quick, 1000, 99);
    histogram_record(&slow, 1000000, 1);
    histogram_sum sum = {0};
    histogram_add_to(&quick, &sum);
    histogram_add_to(&slow, &sum);
    CHECK_EQ(sum.total, 100);
    CHECK_EQ(histogram_percentile(&sum, 0), reported_for(1000));
    CHECK_EQ(histogram_percentile(&sum, 99), reported_for(1000));
    CHECK_EQ(histogram_percentile(&sum, 100), reported_for(1000000));
}
