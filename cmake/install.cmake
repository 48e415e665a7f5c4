include(CMakePackageConfigHelpers)

install(DIRECTORY include/mxkit TYPE INCLUDE)
install(TARGETS mxkit mxkit_static EXPORT mxkit)
if(MXKIT_CLI)
  install(TARGETS mxkit_command)
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/mxkit")
install(EXPORT mxkit NAMESPACE mxkit:: FILE mxkit-targets.cmake DESTINATION "${package_dir}")
configure_file(cmake/mxkit-config.cmake.in mxkit-config.cmake @ONLY)
write_basic_package_version_file(mxkit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/mxkit-config.cmake"
              "${PROJECT_BINARY_DIR}/mxkit-config-version.cmake" DESTINATION "${package_dir}")

# Paths are relative to the .pc file, so that `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/mxkit.pc.in mxkit.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/mxkit.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
