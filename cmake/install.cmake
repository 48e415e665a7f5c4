include(CMakePackageConfigHelpers)

install(DIRECTORY include/mxkit include/mxkit-aclnn TYPE INCLUDE)
set(plugin_dir "${CMAKE_INSTALL_INCLUDEDIR}/mxkit-plugin")
install(DIRECTORY src/formats src/jobs DESTINATION "${plugin_dir}" PATTERN steps EXCLUDE)
install(FILES src/core/common.h src/core/parallel.h src/core/plugin.h src/core/registry.h
        DESTINATION "${plugin_dir}/core")
install(TARGETS mxkit mxkit_static mxkit_aclnn mxkit_plugin EXPORT mxkit)
if(MXKIT_HAS_CUDA)
  install(TARGETS mxkit_cuda EXPORT mxkit LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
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
foreach(name mxkit mxkit-aclnn)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()
