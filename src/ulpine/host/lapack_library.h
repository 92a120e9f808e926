// LAPACK and BLAS, loaded on first use so that programs without linear algebra need neither.
#pragma once

#include <span>
#include <string_view>

namespace ulpine::host {

class FortranRoutine {
 public:
  // `name` is such as "sgetrf". Throws SystemError if no library has it.
  explicit FortranRoutine(std::string_view name);

  // Fortran takes every argument by address. Each string must be one character long.
  void operator()(std::span<void* const> arguments) const;

 private:
  void* address_;
};

}  // namespace ulpine::host
