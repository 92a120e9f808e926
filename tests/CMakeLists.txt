find_package(GTest REQUIRED)

# One executable for each folder that holds C++ tests, named after it: hlo_test, kernel_test.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cc)
list(TRANSFORM test_sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder ${folders})
  set(sources ${test_sources})
  list(FILTER sources INCLUDE REGEX "^${folder}/")
  add_executable(${folder}_test ${sources})
  target_include_directories(${folder}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder}_test PRIVATE ulpine GTest::gmock GTest::gtest_main)
  # Optimizing assertion macros costs more time than the tests would gain.
  target_compile_options(${folder}_test PRIVATE -O0)
  add_test(NAME ${folder} COMMAND ${folder}_test)
  # Some tests ask for more memory than there is, which AddressSanitizer must let fail.
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT
                       "ULPINE_VERIFY=1;ULPINE_CACHE_DIR=;ASAN_OPTIONS=allocator_may_return_null=1")
endforeach()

# Schedules depend on the vector width, and any width runs on any host.
foreach(bits 128 256 512)
  add_test(NAME schedule_${bits} COMMAND schedule_test)
  set_tests_properties(schedule_${bits} PROPERTIES ENVIRONMENT
                       "ULPINE_VECTOR_BITS=${bits};ULPINE_GUARD_PAGES=1;ULPINE_CACHE_DIR=")
endforeach()

target_compile_definitions(codegen_test PRIVATE ULPINE_LLC="${LLVM_TOOLS_BINARY_DIR}/llc")

add_test(NAME installed
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DCXX=${CMAKE_CXX_COMPILER}
                 -DCXX_FLAGS=${CMAKE_CXX_FLAGS} -P ${CMAKE_CURRENT_SOURCE_DIR}/installed/run.cmake)

# A symbol of LLVM's, above all, would clash with the copy that JAX or PyTorch brings.
add_test(NAME exports COMMAND ${CMAKE_NM} --dynamic --defined-only $<TARGET_FILE:ulpine>)
set_tests_properties(exports PROPERTIES PASS_REGULAR_EXPRESSION " _ZN6ulpine"
                     FAIL_REGULAR_EXPRESSION " (LLVM|_Z[A-Z]*(4llvm|St|8nlohmann))")

add_subdirectory(fuzz)
