# Two components: `core` is types and arrays, and `compiler` is the shared library.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ulpine)

# Installs a target, with the headers of the named layers.
function(install_component component target)
  install(TARGETS ${target} EXPORT ulpine-${component} COMPONENT ${component}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ulpine-${component} NAMESPACE ulpine:: DESTINATION ${config_folder}
          COMPONENT ${component})
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/ulpine/ OUTPUT_VARIABLE folders)
  install(DIRECTORY ${folders} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ulpine
          COMPONENT ${component} FILES_MATCHING PATTERN *.h)
endfunction()

set_target_properties(ulpine_core PROPERTIES EXPORT_NAME core)
install_component(core ulpine_core support types array)
install_component(compiler ulpine hlo eval passes api)

write_basic_package_version_file(ulpine-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/ulpine-config.cmake ${PROJECT_BINARY_DIR}/ulpine-config-version.cmake
        DESTINATION ${config_folder} COMPONENT core)
