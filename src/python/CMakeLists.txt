find_package(Python 3.10 COMPONENTS Interpreter Development.Module NumPy)
require_found(Python_Development.Module_FOUND)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/ulpine)
file(GLOB binding_sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(ulpine_python NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(ulpine_python PRIVATE ulpine Python::NumPy)
target_compile_definitions(ulpine_python PRIVATE ULPINE_VERSION="${PROJECT_VERSION}")
set_target_properties(ulpine_python PROPERTIES OUTPUT_NAME _core
                      LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

# The build folder holds the package as a wheel would, with links in place of copies.
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/ulpine/*)
list(FILTER package_files EXCLUDE REGEX __pycache__)
foreach(file ${package_files} ${PROJECT_BINARY_DIR}/src/libulpine.so ${PROJECT_BINARY_DIR}/bin)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
if(MPI_FOUND)
  add_dependencies(ulpine_python ulpine_mpi)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/src/libulpine_mpi.so ${package}/libulpine_mpi.so SYMBOLIC)
endif()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/jax_plugins ${package}/../jax_plugins SYMBOLIC)

if(SKBUILD)
  # Where the library looks for LAPACK when it first needs it.
  set_target_properties(ulpine PROPERTIES INSTALL_RPATH $ORIGIN/../scipy_openblas32/lib)
  install(TARGETS ulpine ulpine_python DESTINATION ulpine COMPONENT python)
endif()
