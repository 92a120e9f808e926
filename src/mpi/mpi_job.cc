// The job and the transport of runtime/processes.h, on MPI.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "ulpine/runtime/processes.h"
#include "ulpine/support/error.h"
#include "ulpine/support/interrupt.h"

namespace ulpine {
namespace {

// A message's tag tells apart the pairs of devices in two processes. MPI promises 32,767 tags.
constexpr int kMaxDevicesPerProcess = 128;
constexpr int kFarewellTag = kMaxDevicesPerProcess * kMaxDevicesPerProcess;
constexpr int64_t kMaxMessageBytes = 1 << 30;  // MPI counts in an int.

// The other processes may be waiting for this one, and only MPI can stop them.
[[noreturn]] void end_job(std::string_view reason) {
  fmt::print(stderr, "ulpine: ending the job: {}\n", reason);
  MPI_Abort(MPI_COMM_WORLD, 1);
  _exit(1);
}

class MpiJob final : public Job {
 public:
  explicit MpiJob(const JobShape& shape)
      : shape_(shape), runs_with_(shape.processes), farewells_(shape.processes) {
    start_mpi();
    check_shape();
    // The ranks of the new communicator are the caller's numbers, whatever mpirun's are.
    MPI_Comm_split(MPI_COMM_WORLD, 0, shape.process, &communicator_);
    for (int process = 0; process < shape.processes; ++process) {
      Farewell& farewell = farewells_[process];
      MPI_Irecv(&farewell.runs, 1, MPI_INT64_T, process, kFarewellTag, communicator_,
                &farewell.request);
    }
  }

  std::unique_ptr<Transport> connect(const std::vector<int64_t>& job_devices) override;

  void leave() override {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    // A child of fork inherits the exit handlers, but is no part of the job.
    if (getpid() != owner_ || has_ended != 0) return;
    const std::scoped_lock lock(one_run_);
    has_left_ = true;
    std::vector<MPI_Request> requests(shape_.processes);
    for (int process = 0; process < shape_.processes; ++process) {
      MPI_Isend(&runs_with_[process], 1, MPI_INT64_T, process, kFarewellTag, communicator_,
                &requests[process]);
      requests.push_back(farewells_[process].request);
    }
    // MPI's own wait would spin for as long as the others run.
    while (!are_done(requests)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (has_started_mpi_) MPI_Finalize();
  }

 private:
  friend class MpiTransport;

  // What a process says as it leaves: how many runs it shared with this one.
  struct Farewell {
    int64_t runs = 0;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void start_mpi() {
    int is_running = 0, threading = 0;
    MPI_Initialized(&is_running);
    has_started_mpi_ = is_running == 0;
    if (has_started_mpi_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
    MPI_Query_thread(&threading);
    if (threading < MPI_THREAD_MULTIPLE) throw SystemError("MPI must allow several threads");
  }

  void check_shape() const {
    int ranks = 0, most_devices = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != shape_.processes) {
      if (has_started_mpi_ && ranks == 1) MPI_Finalize();
      throw InvalidInput("the job has {0} processes, but MPI has {1}: start it with mpirun -n {0}",
                         shape_.processes, ranks);
    }
    MPI_Allreduce(&shape_.devices_per_process, &most_devices, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (most_devices != shape_.devices_per_process || most_devices > kMaxDevicesPerProcess) {
      end_job(fmt::format("ULPINE_DEVICES must be the same in every process, and at most {}",
                          kMaxDevicesPerProcess));
    }
  }

  static bool are_done(std::vector<MPI_Request>& requests) {
    int done = 0;
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
    return done != 0;
  }

  // A process that fails outside a run still leaves in good order, and would be waited for.
  void check_still_present(int process) {
    const std::scoped_lock lock(farewell_mutex_);
    Farewell& farewell = farewells_[process];
    int has_left = 0;
    MPI_Test(&farewell.request, &has_left, MPI_STATUS_IGNORE);
    if (has_left != 0 && farewell.runs < runs_with_[process]) {
      end_job(fmt::format("process {} has left, but process {} still needs it", process,
                          shape_.process));
    }
  }

  JobShape shape_;
  pid_t owner_ = getpid();
  bool has_started_mpi_ = false;
  bool has_left_ = false;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::mutex one_run_;  // Messages do not say which run they belong to.
  std::vector<int64_t> runs_with_;
  std::mutex farewell_mutex_;
  std::vector<Farewell> farewells_;
};

class MpiTransport final : public Transport {
 public:
  MpiTransport(MpiJob& job, std::vector<int64_t> job_devices)
      : job_(job), lock_(job.one_run_), job_devices_(std::move(job_devices)) {
    if (job.has_left_) throw InvalidInput("this process has left its job");
    for (size_t device = 0; device < job_devices_.size(); ++device) {
      processes_.insert(process_of(static_cast<int64_t>(device)));
    }
    for (const int process : processes_) ++job.runs_with_[process];
  }

  void exchange(int64_t device, std::span<const Message> sends,
                std::span<const Message> receives) override {
    std::vector<MPI_Request> requests;
    for (const Message& it : receives) post(MPI_Irecv, it, tag(it.peer, device), requests);
    for (const Message& it : sends) post(MPI_Isend, it, tag(device, it.peer), requests);
    try {
      while (!MpiJob::are_done(requests)) {
        for (const int process : processes_) job_.check_still_present(process);
        poll_interrupt();
        std::this_thread::yield();
      }
    } catch (const std::exception& error) {
      abandon(error.what());  // Before the buffers that MPI is using are freed.
    }
  }

  void finish(int64_t) override {}

  void abandon(std::string_view reason) override {
    end_job(fmt::format("process {} failed: {}", job_.shape_.process, reason));
  }

 private:
  int process_of(int64_t device) const {
    return static_cast<int>(job_devices_[device] / job_.shape_.devices_per_process);
  }

  int tag(int64_t sender, int64_t receiver) const {
    const int64_t count = job_.shape_.devices_per_process;
    return static_cast<int>(job_devices_[sender] % count * count + job_devices_[receiver] % count);
  }

  template <typename Start>
  void post(Start start, const Message& message, int tag, std::vector<MPI_Request>& requests) {
    for (int64_t offset = 0; offset < message.bytes; offset += kMaxMessageBytes) {
      const auto bytes = static_cast<int>(std::min(message.bytes - offset, kMaxMessageBytes));
      start(message.data + offset, bytes, MPI_BYTE, process_of(message.peer), tag,
            job_.communicator_, &requests.emplace_back());
    }
  }

  MpiJob& job_;
  std::scoped_lock<std::mutex> lock_;
  std::vector<int64_t> job_devices_;
  std::set<int> processes_;
};

std::unique_ptr<Transport> MpiJob::connect(const std::vector<int64_t>& job_devices) {
  return std::make_unique<MpiTransport>(*this, job_devices);
}

}  // namespace
}  // namespace ulpine

ulpine::Job* ulpine_join_mpi_job(const ulpine::JobShape& shape) {
  return new ulpine::MpiJob(shape);
}
