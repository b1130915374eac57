# What `cmake --install`, the .deb and the wheel hold. See docs/deploying.md.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(templates ${CMAKE_CURRENT_LIST_DIR}/package)
set(staged ${PROJECT_BINARY_DIR}/package)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)

set_target_properties(ingot_runtime_shared PROPERTIES EXPORT_NAME runtime)
set_target_properties(ingot_runtime PROPERTIES EXPORT_NAME runtime_static)
install(TARGETS ingot_runtime_shared ingot_runtime EXPORT ingot-runtime
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ingot-run)
install(FILES include/ingot/ingot.h include/ingot/ingot.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ingot)

# In the wheel, the command is a script that calls the Python module, which has the compiler already.
if(TARGET ingot AND NOT SKBUILD)
  # Otherwise CMake pads the built program's search path with an empty entry, which means the current folder.
  set_target_properties(ingot PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ingot)
endif()
if(NOT SKBUILD)
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
endif()

install(EXPORT ingot-runtime NAMESPACE ingot:: DESTINATION ${config_folder})
configure_package_config_file(${templates}/ingot-config.cmake.in ${staged}/ingot-config.cmake
                              INSTALL_DESTINATION ${config_folder} PATH_VARS CMAKE_INSTALL_BINDIR)
# Firmware, with its 32-bit pointers, needs ingot_add_model too.
write_basic_package_version_file(${staged}/ingot-config-version.cmake
                                 COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${staged}/ingot-config.cmake ${staged}/ingot-config-version.cmake ${templates}/add-model.cmake
        DESTINATION ${config_folder})

# Paths are relative to the .pc file, so that the installed tree can be moved.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${templates}/ingot.pc.in ${staged}/ingot.pc @ONLY)
install(FILES ${staged}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The ingot developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_PROVIDES ingot-runtime)
set(CPACK_DEBIAN_PACKAGE_CONFLICTS ingot-runtime)
set(CPACK_DEBIAN_PACKAGE_REPLACES ingot-runtime)
if(INGOT_RUNTIME_ONLY)
  set(CPACK_PACKAGE_NAME ingot-runtime)
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runtime for neural networks that ingot has compiled")
else()
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler for ONNX and TFLite models")
endif()
set(CPACK_PACKAGE_DESCRIPTION "The runtime has a C interface, a CMake package and the ingot-run program.")
include(CPack)
