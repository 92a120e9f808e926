# A user's project, built against an installed ulpine::core by run.cmake.
cmake_minimum_required(VERSION 3.25)
project(uses_ulpine CXX)

find_package(ulpine REQUIRED)
add_executable(uses_core uses_core.cc)
target_link_libraries(uses_core PRIVATE ulpine::core)
