#include "ulpine/host/lapack_call.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <memory>

#include "ulpine/host/lapack_library.h"
#include "ulpine/types/codes.h"

namespace ulpine::host {
namespace {

constexpr int64_t kLargestFortranInteger = std::numeric_limits<int32_t>::max();

// The arguments of one run, as addresses.
class FortranArguments {
 public:
  FortranArguments(const std::vector<Argument>& arguments, Slots& slots) : slots_(slots) {
    for (const Argument& argument : arguments) std::visit([&](auto each) { add(each); }, argument);
  }

  std::span<void* const> addresses() const { return addresses_; }

  // Called with lengths of -1, a routine only writes the length it wants at the start of each
  // workspace.
  void allocate_workspaces(const FortranRoutine& routine) {
    if (workspaces_.empty()) return;
    routine(addresses_);
    for (auto& [position, array] : workspaces_) {
      // An f32 may have rounded the length down.
      const double wanted = decode_double(array.type().component(), array.code(0)) * (1 + 0x1p-22);
      if (wanted < 0 || wanted >= kLargestFortranInteger) {
        throw Unsupported("the matrix needs more workspace than LAPACK can count");
      }
      array = Literal(Shape(array.type(), {static_cast<int64_t>(wanted) + 1}));
      addresses_[position] = array.data();
      *static_cast<int32_t*>(addresses_[position + 1]) = static_cast<int32_t>(array.size());
    }
  }

 private:
  void add(std::monostate) {}
  void add(char option) { addresses_.push_back(&options_.emplace_back(option)); }
  void add(int64_t size) { addresses_.push_back(&sizes_.emplace_back(static_cast<int32_t>(size))); }

  void add(Slot slot) {
    const Shape& shape = slots_[slot].shape();
    addresses_.push_back(slots_[slot].data());
    if (shape.rank() == 2) add(std::max<int64_t>(shape.dim(shape.layout().minor_to_major[0]), 1));
  }

  void add(Tail tail) {
    const Literal& vector = slots_[tail.vector];
    addresses_.push_back(vector.data() +
                         (vector.size() == 0 ? 0 : vector.nbytes() / vector.size()));
  }

  void add(Workspace workspace) {
    const Literal answer(Shape(workspace.type, {1}));
    workspaces_.emplace_back(addresses_.size(), answer);
    addresses_.push_back(answer.data());
    add(int64_t{-1});
  }

  Slots& slots_;
  std::vector<void*> addresses_;
  std::deque<char> options_;
  std::deque<int32_t> sizes_;
  std::vector<std::pair<size_t, Literal>> workspaces_;  // With the position of each address.
};

BatchedCall::Planner plan_routine(FortranRoutine routine, std::vector<Argument> listed) {
  return [routine, listed = std::move(listed)](Slots& slots) {
    const auto arguments = std::make_shared<FortranArguments>(listed, slots);
    arguments->allocate_workspaces(routine);
    return [routine, arguments] { routine(arguments->addresses()); };
  };
}

}  // namespace

HostFunction bind_lapack_call(const BatchedCall& batch, std::string_view name, LapackCall call) {
  for (const Argument& argument : call.arguments) {
    const int64_t* size = std::get_if<int64_t>(&argument);
    if (size != nullptr && *size > kLargestFortranInteger) {
      throw Unsupported(batch.op().location, "{}: LAPACK cannot take a size of {}", name, *size);
    }
  }
  const FortranRoutine routine(name);
  const auto plan = call.instead ? call.instead : plan_routine(routine, call.arguments);
  HostFunction run = batch.finish([plan, call = std::move(call)](Slots& slots) {
    return [&, solve = plan(slots)] {
      if (call.before && !call.before(slots)) return;
      solve();
      if (call.after) call.after(slots);
    };
  });
  return [run = std::move(run)](auto operands, auto results) {
    const SerialBlas serial;
    run(operands, results);
  };
}

}  // namespace ulpine::host
