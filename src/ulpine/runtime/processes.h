// A job of several processes, started by mpirun. MPI is in a library of its own, libulpine_mpi.so,
// which is loaded when a job is joined.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ulpine/host/transport.h"

namespace ulpine {

struct JobShape {
  int process = 0;  // This one.
  int processes = 1;
  int devices_per_process = 1;
};

class Job {
 public:
  virtual ~Job() = default;

  // For one run, whose devices are those of the job with these numbers. The processes must start
  // their common runs in the same order. If a run fails, or waits for a process that has left, the
  // whole job ends with an error.
  virtual std::unique_ptr<Transport> connect(const std::vector<int64_t>& job_devices) = 0;

  // Tells the other processes that this one will run nothing more, and waits for them to do so too.
  virtual void leave() = 0;
};

// The first call waits for all the processes, and later ones return the same job. Throws
// SystemError if MPI is missing, and InvalidInput if mpirun did not start a job of that shape.
Job& join_job(const JobShape& shape);

// Leaves the job, if one was joined. It is also called when the process exits.
void leave_job();

}  // namespace ulpine

// What libulpine_mpi.so exports.
extern "C" ulpine::Job* ulpine_join_mpi_job(const ulpine::JobShape& shape);
