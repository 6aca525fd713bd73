/* Random programs against the serial model. For a long run: PROPERTY_PROGRAMS=1000000 property_test */
#include "program.h"

TEST(random_programs_match_the_serial_model) {
    try_programs(first_seed(), SANITIZED ? 150 : 600, 0);
}
