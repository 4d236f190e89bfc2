# Each FOLDER/test_NAME.c is a cmocka program, and each cli/test_NAME.sh a script of command-line
# tests. Both are known to CTest as FOLDER/NAME.

pkg_check_modules(FOR_TESTS REQUIRED IMPORTED_TARGET cmocka libzstd)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(corewind_test_support STATIC ${support_sources})
target_compile_definitions(corewind_test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(corewind_test_support PUBLIC corewind_emu PkgConfig::FOR_TESTS PkgConfig::LIBBPF)

add_library(corewind_log_ends OBJECT log_ends.c)
target_include_directories(corewind_log_ends PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/emu)
if(COREWIND_COVERAGE)
    target_compile_options(corewind_native_amd64 PRIVATE --coverage -fprofile-update=atomic)
    target_compile_options(corewind_native_arm64 PRIVATE --coverage -fprofile-update=atomic)
    target_sources(corewind_emu PRIVATE $<TARGET_OBJECTS:corewind_log_ends>)
    target_link_options(corewind_emu PUBLIC --coverage -Wl,--wrap=native_call_helper)
endif()

add_subdirectory(fuzz)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c cli/test_*.sh)
foreach(test ${tests})
    string(REGEX REPLACE "test_(.*)\\.(c|sh)$" "\\1" name ${test})
    if(test MATCHES "\\.c$")
        string(REPLACE "/" "_" target "test_${name}")
        add_executable(${target} ${test})
        target_link_libraries(${target} PRIVATE corewind_test_support)
        add_test(NAME ${name} COMMAND ${target})
    else()
        add_test(NAME ${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${test})
    endif()
    list(APPEND names ${name})
endforeach()

# api/handles makes allocations fail.
target_link_options(test_api_handles PRIVATE LINKER:--wrap=calloc,--wrap=reallocarray)

# engine/shipped runs two builds of a BPF object with the traits of those that profilers ship.
set(shipped ${CMAKE_CURRENT_SOURCE_DIR}/engine/programs/shipped)
add_custom_command(OUTPUT shipped.bpf.o shipped-kernel.bpf.o
    COMMAND ${COREWIND_BPF_COMPILE} -DPADDING=9000 -c ${shipped}.bpf.c -o shipped.bpf.o
    COMMAND ${COREWIND_BPF_COMPILE} -DPADDING=8 -DFOR_KERNEL -c ${shipped}.bpf.c -o shipped-kernel.bpf.o
    DEPENDS ${shipped}.bpf.c ${shipped}.h
    VERBATIM)
set_source_files_properties(engine/test_shipped.c PROPERTIES
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/shipped.bpf.o
    COMPILE_DEFINITIONS OBJECTS="${CMAKE_CURRENT_BINARY_DIR}")

# engine/foreign runs two builds of a BPF object that is not the unwinder.
set(foreign ${CMAKE_CURRENT_SOURCE_DIR}/engine/programs/foreign)
add_custom_command(OUTPUT foreign.bpf.o mistakes.bpf.o
    COMMAND ${COREWIND_BPF_COMPILE} -c ${foreign}.bpf.c -o foreign.bpf.o
    COMMAND ${COREWIND_BPF_COMPILE} -DMISTAKES -c ${foreign}.bpf.c -o mistakes.bpf.o
    DEPENDS ${foreign}.bpf.c ${foreign}.h
    VERBATIM)
set_source_files_properties(engine/test_foreign.c PROPERTIES
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/foreign.bpf.o
    COMPILE_DEFINITIONS OBJECTS="${CMAKE_CURRENT_BINARY_DIR}")

# engine/helpers embeds its BPF object, so that scripts/test-kernel can take it into a guest.
set(calls ${CMAKE_CURRENT_SOURCE_DIR}/engine/programs/calls)
add_custom_command(OUTPUT calls.bpf.o
    COMMAND ${COREWIND_BPF_COMPILE} -c ${calls}.bpf.c -o calls.bpf.o
    DEPENDS ${calls}.bpf.c ${calls}.h
    VERBATIM)
set_source_files_properties(engine/test_helpers.c PROPERTIES
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/calls.bpf.o
    COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME corpus COMMAND corewind test ${PROJECT_SOURCE_DIR}/testdata)

# To gcc 13, LeakSanitizer crashes if it intercepts __tls_get_addr and a library's thread-local block
# happens to lie 16 bytes into a page.
set_tests_properties(${names} corpus PROPERTIES TIMEOUT 600 ENVIRONMENT
    "COREWIND=$<TARGET_FILE:corewind>;COREWIND_SANITIZE=${COREWIND_SANITIZE};COREWIND_STORE=;COREWIND_REMOTE=;DEBUGINFOD_URLS=;XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache;ASAN_OPTIONS=exitcode=99:intercept_tls_get_addr=0;UBSAN_OPTIONS=exitcode=99:print_stacktrace=1")

# These take long, so they start first, and scripts/test leaves them out of its sanitized run.
set(long cli/secrets cli/go cli/sweep cli/engines cli/infer cli/samples cli/setbacks cli/entry cli/java cli/javascript
    cli/remote_faults cli/python cli/size cli/install cli/fresh_corpus cli/programs
    cli/identity cli/moved_code cli/libc)
set_tests_properties(${long} PROPERTIES LABELS long COST 10)
set_tests_properties(cli/engines cli/go cli/sweep PROPERTIES COST 100)
# These go through many compilers, linkers or C libraries, and wait for scripts/test --thorough.
set_property(TEST cli/engines cli/infer cli/entry cli/libc APPEND PROPERTY LABELS matrix)

# cli/lines finds this by its place in the build directory.
add_executable(print_lines tools/print_lines.c)
target_link_libraries(print_lines PRIVATE corewind_emu)

# cli/library builds the examples against an installed copy. The linters find them here.
foreach(example stacks profile)
    add_executable(example_${example} EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/${example}.c)
    target_link_libraries(example_${example} PRIVATE corewind::library)
endforeach()
