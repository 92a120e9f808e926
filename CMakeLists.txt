cmake_minimum_required(VERSION 3.25)
project(ulpine VERSION 0.1.0 LANGUAGES C CXX)

option(ULPINE_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Contracting a multiply and an add would drop a rounding that the evaluator must make.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/dependencies.cmake)
add_subdirectory(src)
add_subdirectory(src/cli)
include(cmake/install.cmake)

include(cmake/python_environment.cmake)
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
