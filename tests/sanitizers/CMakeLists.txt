# What the sanitizers say about users' programs: nothing about a correct one, and the truth about a wrong one.

if(NOT BOBBIN_SANITIZE MATCHES "thread|address")
    return()
endif()

bobbin_add_suite(sanitizers SOURCES users_test.c)

add_executable(mistakes mistakes.c)
target_link_libraries(mistakes PRIVATE bobbin_check bobbin::bobbin)

function(expect_report case report)
    bobbin_add_test(sanitizers.${case}_is_reported COMMAND mistakes ${case})
    set_tests_properties(sanitizers.${case}_is_reported PROPERTIES PASS_REGULAR_EXPRESSION "${report}")
endfunction()

if(BOBBIN_SANITIZE MATCHES thread)
    expect_report(race_between_tasks "ThreadSanitizer: data race.*global 'contested'")
else()
    foreach(case wait_on_a_released_handle second_release read_of_a_released_copy)
        expect_report(${case} "AddressSanitizer: (heap-use-after-free|use-after-poison)")
    endforeach()
endif()
