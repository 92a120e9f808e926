# find_package(ulpine) gives ulpine::core, and ulpine::ulpine if the compiler is installed too.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/ulpine-core.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/ulpine-compiler.cmake OPTIONAL)
