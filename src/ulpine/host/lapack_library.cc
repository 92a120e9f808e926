#include "ulpine/host/lapack_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <tuple>

#include "ulpine/support/error.h"

namespace ulpine::host {
namespace {

struct LapackLibrary {
  void* handle;
  std::string_view symbol_prefix;
};

// The first is the scipy-openblas32 package's, which the wheel's run path finds.
LapackLibrary open_lapack() {
  if (void* handle = dlopen("libscipy_openblas.so", RTLD_NOW)) return {handle, "scipy_"};
  if (void* handle = dlopen("liblapack.so.3", RTLD_NOW)) return {handle, ""};
  throw SystemError(
      "linear algebra needs LAPACK: install scipy-openblas32 with pip, or the system's OpenBLAS");
}

void* find_symbol(std::string_view name) {
  static const LapackLibrary library = open_lapack();
  return dlsym(library.handle, fmt::format("{}{}", library.symbol_prefix, name).c_str());
}

void* find_routine(std::string_view name) {
  void* address = find_symbol(fmt::format("{}_", name));
  if (address == nullptr) throw SystemError("the LAPACK library has no routine {}", name);
  return address;
}

struct BlasThreads {
  // Both are null if the library is not OpenBLAS.
  int (*get)() = reinterpret_cast<int (*)()>(find_symbol("openblas_get_num_threads"));
  void (*set)(int) = reinterpret_cast<void (*)(int)>(find_symbol("openblas_set_num_threads"));
  std::mutex mutex;
  int serial_users = 0, usual = 1;
};

BlasThreads& blas_threads() {
  static BlasThreads threads;
  return threads;
}

// Enough for the longest list of arguments and the lengths of its strings.
constexpr size_t kArgumentWords = 20;

}  // namespace

char type_letter(ElementType type) {
  if (type.is_complex()) return type == C64 ? 'c' : 'z';
  return type == F32 ? 's' : 'd';
}

FortranRoutine::FortranRoutine(std::string_view name) : address_(find_routine(name)) {}

// The lengths of the strings follow the arguments, and a callee ignores any words past those. So
// one signature, padded with ones, serves every routine.
void FortranRoutine::operator()(std::span<void* const> arguments) const {
  std::array<uintptr_t, kArgumentWords> words;
  words.fill(1);
  std::ranges::transform(arguments, words.begin(),
                         [](void* argument) { return reinterpret_cast<uintptr_t>(argument); });
  std::apply(
      [&](auto... word) { reinterpret_cast<void (*)(decltype(word)...)>(address_)(word...); },
      words);
}

SerialBlas::SerialBlas() {
  BlasThreads& threads = blas_threads();
  const std::scoped_lock lock(threads.mutex);
  if (threads.serial_users++ > 0 || threads.set == nullptr) return;
  threads.usual = threads.get();
  threads.set(1);
}

SerialBlas::~SerialBlas() {
  BlasThreads& threads = blas_threads();
  const std::scoped_lock lock(threads.mutex);
  if (--threads.serial_users == 0 && threads.set != nullptr) threads.set(threads.usual);
}

}  // namespace ulpine::host
