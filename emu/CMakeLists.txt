pkg_check_modules(LINKED REQUIRED IMPORTED_TARGET GLOBAL libelf zlib jansson)
# libiberty comes only as a static library. corewind takes just the demanglers from it.
find_library(COREWIND_LIBIBERTY iberty REQUIRED)
# Linked statically where they can be, since every start would pay for loading them.
find_library(COREWIND_LIBLZMA NAMES liblzma.a lzma REQUIRED)
find_library(COREWIND_LIBPROTOBUF_C NAMES libprotobuf-c.a protobuf-c REQUIRED)
find_program(COREWIND_PROTOC_C protoc-c REQUIRED NO_CMAKE_FIND_ROOT_PATH)
# Loaded on first use, so only their headers are needed here.
pkg_check_modules(LAZY REQUIRED libarchive libdw libunwind capstone libcurl expat libzstd
                  nettle>=3.6 libdebuginfod)
# Zydis is loaded on first use too. It has no pkg-config file, and its soname has its minor version.
find_path(COREWIND_ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)
file(READ ${COREWIND_ZYDIS_INCLUDE_DIR}/Zydis/Zydis.h zydis_header)
if(NOT zydis_header MATCHES "#define ZYDIS_VERSION [^\n]*0x0004000([0-9])")
    message(FATAL_ERROR "corewind needs Zydis 4, and ${COREWIND_ZYDIS_INCLUDE_DIR} has another")
endif()
set_source_files_properties(code/zydis.c PROPERTIES
    COMPILE_DEFINITIONS ZYDIS_RELEASE="4.${CMAKE_MATCH_1}")
list(APPEND LAZY_INCLUDE_DIRS ${COREWIND_ZYDIS_INCLUDE_DIR})

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/pprof.pb-c.c ${generated}/pprof.pb-c.h
    COMMAND ${COREWIND_PROTOC_C} --c_out=${generated} pprof.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/output
    DEPENDS output/pprof.proto
    VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS */*.c adapter/shipped/*.c runtime/*/*.c)
list(FILTER sources EXCLUDE REGEX "/emu/(cli|tests)/[^/]*$")
add_library(corewind_emu STATIC ${sources} ${generated}/pprof.pb-c.c
            $<TARGET_OBJECTS:corewind_native_amd64> $<TARGET_OBJECTS:corewind_native_arm64>)
target_compile_definitions(corewind_emu PUBLIC _GNU_SOURCE COREWIND_VERSION="${PROJECT_VERSION}")
target_compile_options(corewind_emu PRIVATE ${COREWIND_WARNINGS} -Wmissing-prototypes)
target_include_directories(corewind_emu PUBLIC ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(corewind_emu SYSTEM PUBLIC ${LAZY_INCLUDE_DIRS})
set_source_files_properties(output/pprof.c PROPERTIES
    OBJECT_DEPENDS ${generated}/pprof.pb-c.h COMPILE_OPTIONS -isystem${generated})
target_link_libraries(corewind_emu PUBLIC PkgConfig::LINKED ${COREWIND_LIBIBERTY} ${COREWIND_LIBLZMA}
                      ${COREWIND_LIBPROTOBUF_C} Threads::Threads ${CMAKE_DL_LIBS})

add_dependencies(corewind_emu corewind_bpf_objects)
set_source_files_properties(replay/unwinder.c PROPERTIES
    OBJECT_DEPENDS "${COREWIND_BPF_OBJECTS}"
    COMPILE_OPTIONS "-Wa,-I${PROJECT_BINARY_DIR}/bpf")
set(flame_graph ${CMAKE_CURRENT_SOURCE_DIR}/output/flame_graph)
set_source_files_properties(${flame_graph}.c PROPERTIES
    OBJECT_DEPENDS "${flame_graph}.css;${flame_graph}.js"
    COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/output")
file(GLOB scenario_sources CONFIGURE_DEPENDS libc/programs/*)
set_source_files_properties(libc/scenarios.c PROPERTIES
    OBJECT_DEPENDS "${scenario_sources}"
    COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/libc/programs")

# The shared library has api/, and what that needs of the same objects as the command.
set_target_properties(corewind_emu corewind_native_amd64 corewind_native_arm64 PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/corewind.map)
file(GLOB api_sources CONFIGURE_DEPENDS api/*.c)
add_library(corewind_library SHARED ${api_sources})
add_library(corewind::library ALIAS corewind_library)
target_compile_options(corewind_library PRIVATE ${COREWIND_WARNINGS} -Wmissing-prototypes)
target_include_directories(corewind_library INTERFACE $<BUILD_INTERFACE:${generated}/include>)
configure_file(api/corewind.h ${generated}/include/corewind.h COPYONLY)
# The static liblzma need not be position-independent.
target_link_libraries(corewind_library PRIVATE lzma corewind_emu)
target_link_options(corewind_library PRIVATE LINKER:--version-script=${exports},--gc-sections)
set_target_properties(corewind_library PROPERTIES OUTPUT_NAME corewind EXPORT_NAME library
    VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH} SOVERSION 1 LINK_DEPENDS ${exports}
    C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(corewind ${cli_sources})
add_executable(corewind::corewind ALIAS corewind)
target_compile_options(corewind PRIVATE ${COREWIND_WARNINGS} -Wmissing-prototypes)
target_link_libraries(corewind PRIVATE corewind_emu)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING) # So that what is built can be installed.
    add_dependencies(corewind corewind_library)
endif()
# Starting the process is most of the time for a small core, and this spares it some page faults.
include(CheckLinkerFlag)
check_linker_flag(C "LINKER:--fatal-warnings,-z,pack-relative-relocs" COREWIND_PACKS_RELOCATIONS)
if(COREWIND_PACKS_RELOCATIONS)
    target_link_options(corewind PRIVATE "LINKER:-z,pack-relative-relocs")
endif()
set_target_properties(corewind PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
