#include "ulpine/pjrt/buffer.h"

#include <array>
#include <cstring>

#include "ulpine/array/strided.h"
#include "ulpine/pjrt/client.h"
#include "ulpine/pjrt/table.h"
#include "ulpine/runtime/buffer_pool.h"
#include "ulpine/runtime/threads.h"
#include "ulpine/support/error.h"

namespace ulpine::pjrt {
namespace {

// In the order of their codes. Code 0 is no type.
// clang-format off
constexpr std::array kTypesByCode = {
    OPAQUE, PRED, S8, S16, S32, S64, U8, U16, U32, U64, F16, F32, F64, BF16, C64, C128,
    F8E5M2, F8E4M3FN, F8E4M3B11FNUZ, F8E5M2FNUZ, F8E4M3FNUZ, S4, U4, TOKEN, S2, U2,
    F8E4M3, F8E3M4, F8E8M0FNU, F4E2M1FN, S1, U1, F6E2M3FN, F6E3M2FN};
// clang-format on

Layout requested_layout(const MemoryLayout* layout, int64_t rank) {
  if (layout == nullptr) return Layout::row_major(rank);
  if (layout->kind != MemoryLayout::Kind::tiled || layout->tile_count != 0) {
    throw Unsupported("a layout can only be an order of dimensions");
  }
  return {Dims(layout->minor_to_major.begin(), layout->minor_to_major.end())};
}

void require_row_major(const MemoryLayout* layout, int64_t rank) {
  if (!requested_layout(layout, rank).is_row_major()) {
    throw Unsupported("JAX arrays on ulpine are always row-major");
  }
}

template <typename Args>
Memory* requested_memory(const Args& args) {
  return args.memory != nullptr ? args.memory : args.device->memories[0];
}

void copy_in_parallel(void* destination, const void* source, int64_t bytes) {
  constexpr int64_t kPage = 4096;
  constexpr double kNanosecondsPerByte = 0.1;
  parallel_for(ceil_div(bytes, kPage), kNanosecondsPerByte * bytes,
               [=](int64_t begin, int64_t end) {
                 std::memcpy(static_cast<std::byte*>(destination) + begin * kPage,
                             static_cast<const std::byte*>(source) + begin * kPage,
                             std::min(end * kPage, bytes) - begin * kPage);
               });
}

Literal pooled_copy(const Shape& shape, const void* data) {
  Literal copy = allocate_literal(shape);
  copy_in_parallel(copy.data(), data, copy.nbytes());
  return copy;
}

// The host gives each element of a sub-byte type a byte.
int64_t host_element_bytes(ElementType type) { return ceil_div(type.storage_bits(), 8); }

// Always a copy: JAX offers the user's own memory even when the user may go on to change it.
Literal copy_from_host(const BufferFromHostArgs& args) {
  const Shape shape = requested_shape(args.type, args.dims);
  if (!shape.is_array() || shape.size() == 0) return allocate_literal(shape);
  const ElementType type = shape.type();
  const int64_t width = host_element_bytes(type);
  StridedArray host = {.type = type,
                       .dims = shape.dims(),
                       .strides = shape.strides(),
                       .data = static_cast<std::byte*>(const_cast<void*>(args.data)),
                       .padded = type.is_sub_byte()};
  if (std::ranges::any_of(args.byte_strides, [=](int64_t it) { return it % width != 0; })) {
    // A field of a NumPy record array. Its bytes become one more dimension.
    host.type = U8;
    host.dims.push_back(width);
    host.strides = joined(Dims(args.byte_strides.begin(), args.byte_strides.end()), Dims{1});
    return copy_to_literal(host).reinterpret(shape);
  }
  bool is_dense = !host.padded;
  for (size_t dim = 0; dim < args.byte_strides.size; ++dim) {
    const int64_t stride = args.byte_strides.data[dim] / width;
    is_dense &= shape.dim(dim) == 1 || stride == host.strides[dim];
    host.strides[dim] = stride;
  }
  return is_dense ? pooled_copy(shape, args.data) : copy_to_literal(host);
}

void copy_to_host(ToHostArgs& args) {
  const Literal contents = args.subject->contents();
  const size_t bytes = contents.size() * host_element_bytes(contents.type());
  if (args.destination == nullptr) {
    args.bytes = bytes;
    return;
  }
  require_row_major(args.layout, contents.shape().rank());
  if (args.bytes < bytes) {
    throw InvalidInput("{} takes {} bytes, but there is room for {}", contents.shape(), bytes,
                       args.bytes);
  }
  copy_in_parallel(args.destination, unpack_codes(contents).data(), bytes);
  args.done = ready_event();
}

// Shares another library's memory, as DLPack asks. A donation never overwrites it.
Literal view_of_host(const BufferViewArgs& args) {
  const Shape shape = requested_shape(args.type, args.dims);
  const Shape stored(shape.type(), shape.dims(), requested_layout(args.layout, shape.rank()));
  std::shared_ptr<void> owner(args.data,
                              [release = args.release, context = args.context](void* it) {
                                if (release != nullptr) release(it, context);
                              });
  return to_literal({.type = shape.type(),
                     .dims = shape.dims(),
                     .strides = stored.strides(),
                     .data = static_cast<std::byte*>(args.data),
                     .read_only = true,
                     .owner = std::move(owner)})
      .row_major();
}

Buffer* copy_of(const Buffer& buffer, Memory* memory) {
  const Literal contents = buffer.contents();
  return new Buffer(pooled_copy(contents.shape(), contents.data()), memory);
}

void add_buffer_constructors(Table table) {
  table[Slot::client_buffer_from_host] = function<BufferFromHostArgs>([](BufferFromHostArgs& args) {
    require_row_major(args.layout, args.dims.size);
    args.buffer = new Buffer(copy_from_host(args), requested_memory(args));
    args.done_with_data = ready_event();
  });
  table[Slot::client_buffer_view] = function<BufferViewArgs>([](BufferViewArgs& args) {
    args.buffer = new Buffer(view_of_host(args), requested_memory(args));
  });
  table[Slot::client_uninitialized_buffer] =
      function<UninitializedBufferArgs>([](UninitializedBufferArgs& args) {
        require_row_major(args.layout, args.dims.size);
        args.buffer =
            new Buffer(Literal(requested_shape(args.type, args.dims)), requested_memory(args));
      });
  table[Slot::buffer_copy_to_memory] =
      request<Buffer, Memory*>([](Buffer& it, Memory* memory) { return copy_of(it, memory); });
  table[Slot::buffer_copy_to_device] = request<Buffer, Device*>(
      [](Buffer& it, Device* device) { return copy_of(it, device->memories[0]); });
}

void add_buffer_queries(Table table) {
  table[Slot::buffer_type] =
      query<Buffer>([](Buffer& it) { return type_code_of(it.shape().type()); });
  table[Slot::buffer_dims] = table[Slot::buffer_unpadded_dims] =
      query<Buffer>([](Buffer& it) { return list_of(it.shape().dims()); });
  table[Slot::buffer_dynamic_dims] = query<Buffer>([](Buffer&) { return List<size_t>{}; });
  table[Slot::buffer_size] = query<Buffer>([](Buffer& it) { return it.shape().nbytes(); });
  table[Slot::buffer_device] = query<Buffer>([](Buffer& it) { return it.memory()->device; });
  table[Slot::buffer_memory] = query<Buffer>([](Buffer& it) { return it.memory(); });
  table[Slot::buffer_is_deleted] = query<Buffer>([](Buffer& it) { return it.is_deleted(); });
  table[Slot::buffer_is_on_cpu] = query<Buffer>([](Buffer&) { return true; });
  table[Slot::buffer_ready_event] = query<Buffer>([](Buffer&) { return ready_event(); });
  table[Slot::buffer_pointer] = table[Slot::buffer_unsafe_pointer] =
      query<Buffer>([](Buffer& it) { return it.contents().data(); });
}

}  // namespace

Shape requested_shape(TypeCode code, List<int64_t> dims) {
  const auto index = static_cast<size_t>(code);
  if (index == 0 || index >= kTypesByCode.size()) {
    throw Unsupported("PJRT element type {} is unknown", index);
  }
  const ElementType type = kTypesByCode[index];
  return type == TOKEN ? Shape() : Shape(type, Dims(dims.begin(), dims.end()));
}

TypeCode type_code_of(ElementType type) {
  const auto* found = std::ranges::find(kTypesByCode, type);
  if (found == kTypesByCode.end()) throw Unsupported("a PJRT buffer cannot hold {}", type);
  return static_cast<TypeCode>(found - kTypesByCode.begin());
}

Literal Buffer::contents() const {
  const std::lock_guard lock(mutex_);
  if (deleted_) throw InvalidInput("Buffer has been deleted or donated: {}", shape_);
  return literal_;
}

bool Buffer::is_deleted() const {
  const std::lock_guard lock(mutex_);
  return deleted_;
}

void Buffer::mark_deleted() {
  Literal unused;  // Freed after the unlock, since a foreign owner may wait for Python's lock.
  const std::lock_guard lock(mutex_);
  deleted_ = true;
  if (holds_ == 0) std::swap(unused, literal_);
}

void Buffer::hold() {
  const std::lock_guard lock(mutex_);
  if (deleted_) throw InvalidInput("Buffer has been deleted or donated: {}", shape_);
  ++holds_;
}

void Buffer::release() {
  Literal unused;
  const std::lock_guard lock(mutex_);
  if (--holds_ == 0 && deleted_) std::swap(unused, literal_);
}

void add_buffer_functions(Table table) {
  add_buffer_constructors(table);
  add_buffer_queries(table);
  table[Slot::buffer_destroy] = destructor<Buffer>();
  table[Slot::buffer_delete] = command<Buffer>([](Buffer& it) { it.mark_deleted(); });
  table[Slot::buffer_hold] = command<Buffer>([](Buffer& it) { it.hold(); });
  table[Slot::buffer_release] = command<Buffer>([](Buffer& it) { it.release(); });
  table[Slot::buffer_to_host] = function<ToHostArgs>([](ToHostArgs& args) { copy_to_host(args); });
}

}  // namespace ulpine::pjrt
