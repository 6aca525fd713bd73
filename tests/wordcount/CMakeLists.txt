# The wordcount example against wc, on generated trees.
if(UNIX)
    foreach(case text binary large links errors)
        bobbin_add_test(wordcount.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare.sh $<TARGET_FILE:wordcount> ${case})
    endforeach()
endif()
