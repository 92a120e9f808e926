cmake_minimum_required(VERSION 3.25)
project(ulpine VERSION 0.1.0 LANGUAGES NONE)

option(ULPINE_TESTS "Build the C++ tests" OFF)

include(cmake/dependencies.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# Contracting a multiply and an add would drop a rounding that the evaluator must make.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/unity.cmake)
add_subdirectory(src)
add_subdirectory(src/cli)
include(cmake/install.cmake)

if(MPI_FOUND)
  add_subdirectory(src/mpi)
endif()

# The Python package is built for this interpreter, and not at all without one.
if(Python_EXECUTABLE)
  add_subdirectory(src/python)
endif()

if(ULPINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

if(ULPINE_TESTS AND Python_EXECUTABLE)
  include(cmake/tidy.cmake)
endif()
