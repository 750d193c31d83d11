# What `cmake --install` adds to the libraries and headers that flatir_library lists.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/flatir)

set_target_properties(flatir_schema PROPERTIES EXPORT_NAME schema)
if(FLATIR_DOWNLOADED_BUILTINS)
  # They lie in the build folder, which may go away.
  install(FILES ${FLATIR_NVRTC_LIBRARY} ${FLATIR_DOWNLOADED_BUILTINS}
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/flatir)
  set_target_properties(flatir PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR}/flatir)
endif()
install(TARGETS flatir flatir_schema EXPORT flatirTargets)
install(FILES schema/tree.fbs schema/module.fbs DESTINATION ${CMAKE_INSTALL_DATADIR}/flatir)

write_basic_package_version_file(flatirConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT flatirTargets NAMESPACE flatir:: DESTINATION ${package_folder})
set(suite_folder ${CMAKE_INSTALL_DATADIR}/flatir/suite)
configure_package_config_file(cmake/flatirConfig.cmake.in flatirConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS suite_folder)
install(FILES ${PROJECT_BINARY_DIR}/flatirConfig.cmake cmake/Libraries.cmake
              ${PROJECT_BINARY_DIR}/flatirConfigVersion.cmake
        DESTINATION ${package_folder})
