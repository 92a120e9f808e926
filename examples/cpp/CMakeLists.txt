# A project that uses an installed ulpine. Configure it with -DCMAKE_PREFIX_PATH=PREFIX.
cmake_minimum_required(VERSION 3.25)
project(ulpine_example CXX)

find_package(ulpine REQUIRED COMPONENTS compiler)
add_executable(matvec matvec.cc)
target_link_libraries(matvec PRIVATE ulpine::ulpine)
