# find_package(ulpine) gives ulpine::core, and ulpine::ulpine if the compiler is installed too.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/ulpine-core.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/ulpine-compiler.cmake OPTIONAL)

if(ulpine_FIND_REQUIRED_compiler AND NOT TARGET ulpine::ulpine)
  set(ulpine_FOUND FALSE)
  set(ulpine_NOT_FOUND_MESSAGE "only ulpine's core is installed here, without the compiler")
endif()
