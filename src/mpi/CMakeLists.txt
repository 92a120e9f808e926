# A library of its own, so that only jobs of several processes need MPI. It lies beside libulpine.
add_library(ulpine_mpi MODULE mpi_job.cc)
target_link_libraries(ulpine_mpi PRIVATE ulpine MPI::MPI_CXX)
# Debian also links MPI's C++ bindings, which are unused, and which the wheel would then carry.
target_link_options(ulpine_mpi PRIVATE LINKER:--as-needed)
set_target_properties(ulpine_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src
                      INSTALL_RPATH $ORIGIN)
if(SKBUILD)
  install(TARGETS ulpine_mpi DESTINATION ulpine COMPONENT python)
else()
  install(TARGETS ulpine_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT compiler)
endif()
