# What `cmake --install` installs, and the Debian package of it that `cpack` makes.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/corewind)
install(TARGETS corewind corewind_library EXPORT corewind INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/emu/api/corewind.h TYPE INCLUDE)
# It finds its prefix from its own place, which `cmake --install --prefix` may choose later.
file(RELATIVE_PATH to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(corewind.pc.in corewind.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/corewind.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(EXPORT corewind FILE corewindTargets.cmake NAMESPACE corewind::
        DESTINATION ${package_directory})
write_basic_package_version_file(corewindConfigVersion.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(FILES corewindConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/corewindConfigVersion.cmake
              ${PROJECT_SOURCE_DIR}/cmake/CorewindAddTests.cmake
        DESTINATION ${package_directory})

install(FILES completion.bash RENAME corewind
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE RENAME copyright TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples TYPE DOC USE_SOURCE_PERMISSIONS)

# The manual page is made from --help, so it takes a program that runs here.
if(NOT CMAKE_CROSSCOMPILING)
    set(manual ${CMAKE_CURRENT_BINARY_DIR}/corewind.1)
    install(CODE "execute_process(COMMAND bash [[${CMAKE_CURRENT_SOURCE_DIR}/make-manual]]
                  [[$<TARGET_FILE:corewind>]] OUTPUT_FILE [[${manual}]] COMMAND_ERROR_IS_FATAL ANY)")
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The corewind maintainers" CACHE STRING "The package's Maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replays coredumps through a BPF stack unwinder")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
corewind runs one unwinder natively, as BPF bytecode or in the kernel, on cores,
perf recordings and live processes, and compares its stacks with stored cases.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, gdb, gdb-multiarch, qemu-user")
set(CPACK_COREWIND_PROGRAM ${PROJECT_BINARY_DIR}/corewind)
set(CPACK_COREWIND_MULTIARCH ${CMAKE_LIBRARY_ARCHITECTURE})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/lazy-depends.cmake)
include(CPack)
