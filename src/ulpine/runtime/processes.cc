#include "ulpine/runtime/processes.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <string>

#include "ulpine/support/error.h"

namespace ulpine {
namespace {

std::atomic<Job*> joined_job = nullptr;

std::string mpi_library_path() {
  Dl_info self;
  dladdr(&joined_job, &self);
  const std::string path = self.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + "libulpine_mpi.so";
}

Job* load_and_join(const JobShape& shape) {
  // MPI loads components of its own, which look for its symbols among the global ones.
  void* library = dlopen(mpi_library_path().c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    throw SystemError("several processes need MPI, both when ulpine is built and now: {}",
                      dlerror());
  }
  const auto join =
      reinterpret_cast<decltype(&ulpine_join_mpi_job)>(dlsym(library, "ulpine_join_mpi_job"));
  joined_job = join(shape);
  std::atexit(leave_job);
  return joined_job;
}

}  // namespace

Job& join_job(const JobShape& shape) {
  static Job* const job = load_and_join(shape);
  return *job;
}

void leave_job() {
  if (Job* job = joined_job.exchange(nullptr)) job->leave();
}

}  // namespace ulpine
