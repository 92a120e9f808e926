// LAPACK and BLAS, loaded on first use so that programs without linear algebra need neither.
#pragma once

#include <span>
#include <string_view>

#include "ulpine/types/element_type.h"

namespace ulpine::host {

// The letter that starts the names of a type's routines.
char type_letter(ElementType type);

class FortranRoutine {
 public:
  // `name` is such as "sgetrf". Throws SystemError if no library has it.
  explicit FortranRoutine(std::string_view name);

  // Fortran takes every argument by address. Each string must be one character long.
  void operator()(std::span<void* const> arguments) const;

 private:
  void* address_;
};

// While one lives, OpenBLAS runs each call on the caller's thread, since its last bits depend on
// its number of threads. The rest of the process may use the same library, and gets its setting
// back.
class SerialBlas {
 public:
  SerialBlas();
  ~SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
};

}  // namespace ulpine::host
