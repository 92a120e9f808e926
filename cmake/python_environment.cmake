# Sets Python_EXECUTABLE, unless the caller has, from the nearest .venv or venv folder at or above
# the source. The Python package is built for that interpreter, and not at all without one.
set(environments)
set(folder ${PROJECT_SOURCE_DIR})
while(NOT folder STREQUAL "/")
  list(APPEND environments ${folder}/.venv/bin ${folder}/venv/bin)
  cmake_path(GET folder PARENT_PATH folder)
endwhile()
find_program(Python_EXECUTABLE python PATHS ${environments} NO_DEFAULT_PATH)
