#include "ulpine/host/collectives.h"

#include <cstring>
#include <utility>

namespace ulpine {
namespace {

thread_local const DeviceScope* innermost_device_scope = nullptr;

const DeviceScope& required_device_scope() {
  if (innermost_device_scope != nullptr) return *innermost_device_scope;
  throw InvalidInput("a program for several devices was run on one");
}

// What one device sends and receives in one collective, itself included.
struct Traffic {
  std::vector<Message> sends, receives;
};

Message piece_of(const Literal& array, int64_t index, int64_t count, int64_t peer) {
  const int64_t bytes = array.nbytes() / count;
  return {peer, array.data() + index * bytes, bytes};
}

Traffic plan_traffic(Op kind, const std::vector<Dims>& groups, int64_t device, const Literal& in,
                     const Literal& out) {
  Traffic traffic;
  for (const Dims& group : groups) {
    if (!contains(group, device)) continue;
    const int64_t size = std::ssize(group);
    if (kind == Op::all_gather || kind == Op::all_to_all) {
      for (int64_t i = 0; i < size; ++i) {
        traffic.sends.push_back(kind == Op::all_gather ? piece_of(in, 0, 1, group[i])
                                                       : piece_of(in, i, size, group[i]));
        traffic.receives.push_back(piece_of(out, i, size, group[i]));
      }
      continue;
    }
    // The first of a permute's pair sends to the second, and the first of a group to all of it.
    for (const int64_t target : std::span(group).subspan(kind == Op::collective_permute ? 1 : 0)) {
      if (device == group[0]) traffic.sends.push_back(piece_of(in, 0, 1, target));
      if (device == target) traffic.receives.push_back(piece_of(out, 0, 1, group[0]));
    }
  }
  return traffic;
}

void deliver_to_self(Traffic& traffic, int64_t device) {
  const auto send = std::ranges::find(traffic.sends, device, &Message::peer);
  if (send == traffic.sends.end()) return;
  const auto receive = std::ranges::find(traffic.receives, device, &Message::peer);
  std::memcpy(receive->data, send->data, send->bytes);
  traffic.sends.erase(send);
  traffic.receives.erase(receive);
}

void write_device_number(std::span<const Literal>, std::span<const Literal> results) {
  Literal(results[0]).set_code(0, required_device_scope().device());
}

}  // namespace

DeviceScope::DeviceScope(int64_t device, Transport& transport)
    : device_(device), transport_(transport), outer_(std::exchange(innermost_device_scope, this)) {}

DeviceScope::~DeviceScope() { innermost_device_scope = outer_; }

const DeviceScope* DeviceScope::current() { return innermost_device_scope; }

HostFunction bind_collective(const Instruction& op) {
  if (op.is(Op::partition_id)) return write_device_number;
  if (op.operands.size() != 1 || !op.called.empty()) {
    throw InternalError(op.location, "{} was not expanded", op.op);
  }
  return [kind = op.op, groups = op.attrs<CollectiveAttrs>().groups](
             std::span<const Literal> operands, std::span<const Literal> results) {
    if (results[0].size() == 0) return;
    const DeviceScope& scope = required_device_scope();
    Traffic traffic = plan_traffic(kind, groups, scope.device(), operands[0], results[0]);
    if (traffic.receives.empty()) std::memset(results[0].data(), 0, results[0].nbytes());
    deliver_to_self(traffic, scope.device());
    scope.transport().exchange(scope.device(), traffic.sends, traffic.receives);
  };
}

}  // namespace ulpine
