find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-19)
