find_package(Threads REQUIRED)

# It measures the machine that builds it, whatever the preset's flags are.
add_executable(ceilings EXCLUDE_FROM_ALL ceilings.cc)
target_compile_options(ceilings PRIVATE -O2 -march=native -ffp-contract=fast)
target_link_libraries(ceilings PRIVATE Threads::Threads)
