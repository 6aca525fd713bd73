# Each NAME.c here is a program that needs only libc. An example that needs more has a folder of its own.

file(GLOB examples CONFIGURE_DEPENDS *.c)
if(WIN32)
    list(FILTER examples EXCLUDE REGEX "/(minimake|wordcount)\\.c$") # They need POSIX.
endif()
foreach(source IN LISTS examples)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE bobbin::bobbin m)
endforeach()

bobbin_add_folders()
