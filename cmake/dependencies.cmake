# Finds the compiler and libraries. If any is missing, gives the one command that installs them all.
function(require_found)
  foreach(name ${ARGN})
    if(NOT ${name})
      list(APPEND missing ${name})
    endif()
  endforeach()
  if(missing)
    list(JOIN missing ", " names)
    string(REPLACE _FOUND "" names ${names})
    file(READ ${PROJECT_SOURCE_DIR}/apt-packages.txt text)
    string(REGEX MATCH "# Building:[^\n]*\n([^#]*)\n\n" section ${text})
    string(REPLACE "\n" " " packages ${CMAKE_MATCH_1})
    # The space keeps CMake from wrapping the command.
    message(FATAL_ERROR "Not found: ${names}. On Debian or Ubuntu, run:\n"
            " sudo apt-get install ${packages}")
  endif()
endfunction()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)  # So that the next run looks again.
endif()
require_found(CMAKE_CXX_COMPILER)
enable_language(C CXX)  # LLVM's package compiles checks in C.

find_package(CLI11 QUIET)
find_package(fmt QUIET)
find_package(hwy QUIET)
find_package(nlohmann_json QUIET)
find_package(TBB QUIET)
find_package(LLVM 19.1 QUIET CONFIG HINTS /usr/lib/llvm-19)  # It looks for ZLIB and zstd.
find_path(xxhash_FOUND xxhash.h)
require_found(CLI11_FOUND fmt_FOUND hwy_FOUND nlohmann_json_FOUND TBB_FOUND
              LLVM_FOUND ZLIB_FOUND zstd_FOUND xxhash_FOUND)

# Only for jobs of several processes.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
