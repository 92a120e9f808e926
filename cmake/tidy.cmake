# The target `tidy` runs clang-tidy on all the C++, and `tidy_src_ulpine_hlo` on one folder.
#
# Most of clang-tidy's time goes to library headers, so it reads each folder as one generated
# translation unit. File-local names must therefore be distinct within a folder.
file(GLOB_RECURSE tidy_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     bench/*.cc src/*.cc tests/*.cc examples/*.cc tools/*.cc)
list(TRANSFORM tidy_sources REPLACE "/[^/]*$" "" OUTPUT_VARIABLE tidy_folders)
list(REMOVE_DUPLICATES tidy_folders)

# Never built. It puts the units in compile_commands.json, with every folder's include paths.
add_library(tidy_units OBJECT EXCLUDE_FROM_ALL)
set_target_properties(tidy_units PROPERTIES UNITY_BUILD OFF)
target_include_directories(tidy_units PRIVATE src tests)
foreach(target ulpine ulpine_python)
  set(paths $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  target_include_directories(tidy_units SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MPI_CXX_INCLUDE_DIRS}
                             $<FILTER:${paths},EXCLUDE,/src$>)
endforeach()
target_compile_definitions(tidy_units PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS}
                           ULPINE_VERSION="" ULPINE_CODEGEN_HASH="" ULPINE_LLC="")

add_custom_target(tidy)
foreach(folder ${tidy_folders})
  string(MAKE_C_IDENTIFIER tidy_${folder} name)
  set(unit ${PROJECT_BINARY_DIR}/tidy/${name}.cc)
  set(lines ${tidy_sources})
  list(FILTER lines INCLUDE REGEX "^${folder}/[^/]*$")
  list(TRANSFORM lines REPLACE "(.+)" "#include \"${PROJECT_SOURCE_DIR}/\\1\"\n")
  string(CONCAT text ${lines})
  file(GENERATE OUTPUT ${unit} CONTENT ${text})
  target_sources(tidy_units PRIVATE ${unit})
  add_custom_target(${name} COMMAND clang-tidy-19 --quiet -p ${PROJECT_BINARY_DIR} ${unit}
                    --config-file=${PROJECT_SOURCE_DIR}/.clang-tidy COMMENT "Linting ${folder}")
  add_dependencies(tidy ${name})
endforeach()
