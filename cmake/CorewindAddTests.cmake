# corewind_add_tests(DIR [PREFIX TEXT] [OPTIONS OPTION...])
#
# Registers each case under DIR with CTest, labelled "corewind". A test's name is PREFIX, by default
# "corewind/", and the case's path within DIR without ".json". OPTIONS go to `corewind test`.
#
# It runs corewind's target if the project has one, and else the program that it finds.

function(corewind_add_tests directory)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" PREFIX OPTIONS)
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "corewind_add_tests: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
    endif()
    if(NOT DEFINED arg_PREFIX)
        set(arg_PREFIX corewind/)
    endif()
    if(TARGET corewind)
        set(program $<TARGET_FILE:corewind>)
    elseif(TARGET corewind::corewind)
        set(program $<TARGET_FILE:corewind::corewind>)
    else()
        find_program(COREWIND_PROGRAM corewind REQUIRED)
        set(program "${COREWIND_PROGRAM}")
    endif()

    # The same files as `corewind test DIR` finds. The build looks again each time that it runs.
    get_filename_component(directory "${directory}" ABSOLUTE)
    string(REGEX REPLACE "[[*?]" "[\\0]" literal_directory "${directory}")
    file(GLOB_RECURSE cases CONFIGURE_DEPENDS RELATIVE "${directory}" "${literal_directory}/*.json")
    list(FILTER cases EXCLUDE REGEX "(^|/)\\.[^/]*$")
    if(NOT cases)
        message(FATAL_ERROR "corewind_add_tests: no cases found in ${directory}")
    endif()

    foreach(case IN LISTS cases)
        string(REGEX REPLACE "\\.json$" "" name "${arg_PREFIX}${case}")
        add_test(NAME "${name}" COMMAND "${program}" test ${arg_OPTIONS} "${directory}/${case}")
        # A skip exits 0, so only the last line tells it from a pass.
        set_tests_properties("${name}" PROPERTIES
            LABELS corewind
            SKIP_REGULAR_EXPRESSION "\n0 passed, 0 failed, 1 skipped\n")
    endforeach()
endfunction()
