# Runs PROGRAM's CASE under callgrind, and fails unless an operation takes between a third of BUDGET and BUDGET
# instructions. The floor catches a count that missed the path, and a budget that no longer guards it.

execute_process(
    COMMAND ${VALGRIND} --tool=callgrind --collect-atstart=no --callgrind-out-file=${CASE}.callgrind ${PROGRAM} ${CASE}
    RESULT_VARIABLE status ERROR_VARIABLE log)
if(NOT status EQUAL 0 OR NOT log MATCHES "Collected : ([0-9]+)")
    message(FATAL_ERROR "${CASE} did not run (${status}):\n${log}")
endif()

math(EXPR each "${CMAKE_MATCH_1} / ${OPERATIONS}")
math(EXPR floor "${BUDGET} / 3")
set(summary "${CASE}: ${each} instructions an operation, with a budget of ${BUDGET}")
if(each GREATER BUDGET)
    message(FATAL_ERROR "${summary}. See where they go: callgrind_annotate ${CMAKE_CURRENT_BINARY_DIR}/${CASE}.callgrind")
elseif(each LESS floor)
    message(FATAL_ERROR "${summary}. Lower the budget.")
endif()
message(STATUS ${summary})
