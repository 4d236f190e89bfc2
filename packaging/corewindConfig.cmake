# find_package(corewind) gives the program as corewind::corewind, libcorewind as corewind::library,
# and corewind_add_tests.

include("${CMAKE_CURRENT_LIST_DIR}/corewindTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CorewindAddTests.cmake")
