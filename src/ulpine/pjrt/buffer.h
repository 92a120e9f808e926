// An array that JAX holds.
#pragma once

#include <mutex>

#include "ulpine/array/literal.h"
#include "ulpine/pjrt/abi.h"

namespace ulpine::pjrt {

// Both throw Unsupported for a type that the other side lacks.
Shape requested_shape(TypeCode code, List<int64_t> dims);
TypeCode type_code_of(ElementType type);

// Any number of threads may use it at once.
class Buffer {
 public:
  // `contents` is row-major.
  Buffer(Literal contents, Memory* memory) : literal_(std::move(contents)), memory_(memory) {}

  const Shape& shape() const { return shape_; }
  Memory* memory() const { return memory_; }

  // Throws InvalidInput if the buffer was deleted or donated.
  Literal contents() const;
  bool is_deleted() const;
  // The memory lives on for as long as a hold or a copy of the contents does.
  void mark_deleted();

  // A hold stands for a pointer that the client has lent out, as it does to NumPy.
  void hold();
  void release();

 private:
  mutable std::mutex mutex_;
  Literal literal_;
  Shape shape_ = literal_.shape();
  Memory* memory_;
  bool deleted_ = false;
  int holds_ = 0;
};

}  // namespace ulpine::pjrt
