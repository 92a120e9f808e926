file(GLOB cli_sources CONFIGURE_DEPENDS *.cc)
add_executable(ulpine_cli ${cli_sources})
target_link_libraries(ulpine_cli PRIVATE ulpine CLI11::CLI11)
set_target_properties(ulpine_cli PROPERTIES OUTPUT_NAME ulpine
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Optimizing CLI11 doubles the time to compile it, and a command line is parsed only once.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS ULPINE_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  set_target_properties(ulpine_cli PROPERTIES INSTALL_RPATH $ORIGIN/..)
  install(TARGETS ulpine_cli DESTINATION ulpine/bin COMPONENT python)
else()
  include(GNUInstallDirs)
  set_target_properties(ulpine_cli PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
  install(TARGETS ulpine_cli COMPONENT compiler)
endif()
