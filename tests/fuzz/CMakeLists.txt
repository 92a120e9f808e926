file(GLOB sources CONFIGURE_DEPENDS programs/*.cc)
add_executable(fuzz_programs ${sources})
target_include_directories(fuzz_programs PRIVATE ..)
target_link_libraries(fuzz_programs PRIVATE ulpine GTest::gtest)

# Vector bits, threads, first seed. Together they take about a minute of one core.
foreach(run "128;2;0" "256;3;1000" "512;1;2000" "512;4;3000")
  list(POP_FRONT run bits threads seed)
  add_test(NAME fuzz_${bits}_${threads} COMMAND fuzz_programs ${seed} 1000)
  set(flags VECTOR_BITS=${bits} THREADS=${threads} GUARD_PAGES=1 VERIFY=1 CACHE_DIR=)
  list(TRANSFORM flags PREPEND ULPINE_)
  set_tests_properties(fuzz_${bits}_${threads} PROPERTIES ENVIRONMENT "${flags}")
endforeach()
