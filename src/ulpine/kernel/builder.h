// Builds kernels from ordinary C++ expressions and lambdas.
//
// LLVM's optimizer never runs, so the builder does the little that kernels need: it folds integer
// constants, shares equal expressions, places each outside every loop that it does not depend on,
// and drops what is not used. So code may build a value just in case, and in the innermost loop.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ulpine/kernel/ir.h"
#include "ulpine/kernel/machine.h"
#include "ulpine/kernel/value.h"

namespace ulpine::kernel {

// A place that holds a value from one region to the next. It lives in registers.
class Variable {
 public:
  explicit Variable(Value initial);
  Value get() const;
  void set(Value value) const;

 private:
  Value slot_;
};

// Whether the kernel may write the memory that a load reads. Loads of fixed memory are shared and
// leave loops, like arithmetic, even loops that never run; the others stay where they are built.
enum class Memory : uint8_t { fixed, changing };

class Builder {
 public:
  using Body = std::function<void()>;

  explicit Builder(const Machine& machine);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const Machine& machine() const { return machine_; }

  Value buffer(int64_t number);
  Value begin();
  Value end();
  Value scratch(int64_t bytes);  // New memory of this thread's own, aligned to 64 bytes.

  Value constant(Scalar scalar, Number value);
  Value constant_bits(Scalar scalar, std::vector<uint64_t> lanes);
  Value index(int64_t value) { return constant(Scalar::i64, value); }
  Value iota(Type type);                         // 0, 1, 2, ... as integers.
  Value table(std::span<const std::byte> data);  // A pointer to a read-only copy.

  // `count` is how many of the first lanes touch memory; 0 means all.
  Value load(Type type, Value pointer, Memory memory, int count = 0);
  Value gather(Scalar scalar, Value pointer, Value indices, Memory memory, int count = 0);
  void store(Value pointer, Value value, int count = 0);
  void scatter(Value pointer, Value indices, Value value, int count = 0);
  void prefetch(Value pointer);
  Value invoke(Value pointer);

  // Runs `body` for each i64 from `first` up to `last`.
  void loop(Value first, Value last, const std::function<void(Value)>& body);
  void loop(int64_t count, const std::function<void(Value)>& body);
  // Runs `body` for as long as `condition`, which may have effects too, gives true.
  void loop_while(const std::function<Value()>& condition, const Body& body);
  // Nothing built in `then` or `otherwise` is moved out of it, except constants.
  void branch(Value condition, const Body& then, const Body& otherwise = {},
              Likelihood likelihood = Likelihood::unknown);
  // Builds `body` ahead of the open loop whose counter is given.
  void before_loop(Value counter, const Body& body);

  // Whether `value` is built inside the open loop whose counter is given.
  bool is_inside(Value value, Value counter) const {
    return depths_[value.id()] >= depths_[counter.id()];
  }
  // Builds `body` and throws it away, for a caller that counts what it would take.
  void dry_run(const Body& body);

  // Builds the body of `kernel` here, on these pointers and units. Its loads become `changing`.
  void inline_kernel(const Kernel& kernel, std::span<const Value> buffers, Value begin, Value end);

  Kernel finish() const;

  // The functions of value.h are built on these two.
  Value pure(Node node);
  const Node& node(NodeId id) const { return nodes_[id]; }

 private:
  friend class Variable;

  struct Region {
    int outermost = 0;            // The least depth to which what is built here may move.
    std::vector<NodeId> nodes;    // Those of closed inner regions too.
    std::vector<NodeId> defined;  // Its own shared nodes, forgotten when it closes.
  };
  struct NodeHash {
    size_t operator()(const Node& node) const;
  };

  Value create(Node node, int depth);
  Value effect(Node node);
  Value open(Node opener);
  void forget(const Region& region);
  void close();
  void start_otherwise();

  Machine machine_;
  std::vector<Node> nodes_;
  std::vector<int> depths_;  // Of the region that holds each node.
  std::vector<Region> open_;
  std::unordered_map<Node, NodeId, NodeHash> shared_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace ulpine::kernel
