# The suites that move the most tasks, on a library whose indices and epochs start just below their maximum.
bobbin_add_variant(bobbin_near_wrap DEFINITIONS "BOBBIN_FIRST_INDEX=(UINT32_MAX-100)")
foreach(name post group join capacity pool_stats)
    bobbin_add_suite(wrap_${name} SOURCES ../${name}_test.c LIBRARY bobbin_near_wrap)
endforeach()
