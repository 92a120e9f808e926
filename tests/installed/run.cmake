# Installs parts of the folder BUILD, and builds and runs programs against each part with the compiler
# CXX and the flags CXX_FLAGS.
set(work ${BUILD}/tests/installed)
file(REMOVE_RECURSE ${work})

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(build_against component project)
  run(${CMAKE_COMMAND} --install ${BUILD} --component ${component} --prefix ${work}/prefix)
  run(${CMAKE_COMMAND} -S ${project} -B ${work}/${component} -G Ninja
      -DCMAKE_PREFIX_PATH=${work}/prefix -DCMAKE_CXX_COMPILER=${CXX} -DCMAKE_CXX_FLAGS=${CXX_FLAGS})
  run(${CMAKE_COMMAND} --build ${work}/${component})
endfunction()

function(expect_output pattern)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  if(NOT output MATCHES ${pattern})
    message(FATAL_ERROR "${ARGN} printed:\n${output}")
  endif()
endfunction()

build_against(core ${CMAKE_CURRENT_LIST_DIR})
run(${work}/core/uses_core)

build_against(compiler ${CMAKE_CURRENT_LIST_DIR}/../../examples/cpp)
expect_output("dot\\(.*result: 16 -6\n" ${work}/compiler/matvec)
expect_output(f4e2m1fn ${work}/prefix/bin/ulpine formats)

# Every installed header must find what it includes among the others.
file(GLOB_RECURSE headers ${work}/prefix/include/*.h)
list(TRANSFORM headers PREPEND --include=)
run(${CXX} -std=c++20 -fsyntax-only -I${work}/prefix/include ${headers} -x c++ /dev/null)
