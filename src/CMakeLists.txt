# The sources of the named layers, each a folder of src/ulpine.
function(layer_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "ulpine/\\1/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Types and arrays, with no compiler or runtime.
layer_sources(core_sources support types array)
add_library(ulpine_core STATIC ${core_sources})
add_library(ulpine::core ALIAS ulpine_core)
unite_by_folder(ulpine_core)
target_include_directories(ulpine_core PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_compile_features(ulpine_core PUBLIC cxx_std_20)
target_link_libraries(ulpine_core PUBLIC fmt::fmt
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# The only layer that sees LLVM's headers.
layer_sources(codegen_sources codegen)
add_library(ulpine_codegen OBJECT ${codegen_sources})
target_include_directories(ulpine_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ulpine_codegen PRIVATE ulpine_core)

# Everything, as the one shared library behind every front door.
layer_sources(compiler_sources
              hlo stablehlo host eval passes kernel schedule runtime api audit pjrt)
add_library(ulpine SHARED ${compiler_sources} $<TARGET_OBJECTS:ulpine_core>)
add_library(ulpine::ulpine ALIAS ulpine)
target_include_directories(ulpine PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_compile_features(ulpine PUBLIC cxx_std_20)
unite_by_folder(ulpine)
target_link_libraries(ulpine PUBLIC fmt::fmt PRIVATE TBB::tbb nlohmann_json::nlohmann_json)
target_link_libraries(ulpine PRIVATE hwy::hwy hwy::hwy_contrib ${CMAKE_DL_LIBS})
set_source_files_properties(ulpine/pjrt/client.cc PROPERTIES
                            COMPILE_DEFINITIONS ULPINE_VERSION="${PROJECT_VERSION}")

# The FFT's vectors stay in registers only if its short loops are unrolled, whatever the preset.
set_source_files_properties(ulpine/host/fft/vector_routines.cc PROPERTIES COMPILE_OPTIONS -O3)

# LLVM is linked statically and hidden, because JAX and PyTorch bring copies of their own.
llvm_map_components_to_libnames(llvm_libraries runtimedyld nativecodegen NVPTXCodeGen)
target_link_libraries(ulpine PRIVATE ulpine_codegen ${llvm_libraries})
target_link_options(ulpine PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--gc-sections LINKER:-Bsymbolic-functions LINKER:--as-needed
                    LINKER:-z,pack-relative-relocs)
set_property(TARGET ulpine PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# Cached kernels are valid for as long as the code that compiled them is the same.
file(GLOB codegen_files ulpine/codegen/* ulpine/kernel/ir.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${codegen_files})
set(codegen_hash ${LLVM_PACKAGE_VERSION})
foreach(file ${codegen_files})
  file(SHA256 ${file} file_hash)
  string(SHA256 codegen_hash ${codegen_hash}${file_hash})
endforeach()
set_property(SOURCE ulpine/codegen/jit.cc PROPERTY COMPILE_DEFINITIONS
             ULPINE_CODEGEN_HASH="${codegen_hash}")
