// What an instruction says beyond its opcode, operands and shape: one struct for each family.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/support/integers.h"
#include "ulpine/types/rounding.h"

namespace ulpine {

// parameter (its number), get-tuple-element (the index), iota (the dimension), grid-call (the
// rank of its grid).
struct IndexAttrs {
  int64_t index = 0;
  bool operator==(const IndexAttrs&) const = default;
};

// constant. The literal is row-major.
struct ConstantAttrs {
  Literal literal;
  bool operator==(const ConstantAttrs&) const = default;
};

// broadcast, concatenate, get-dimension-size, map, reduce, reverse, transpose. A dynamic-slice has
// no attributes: its sizes are its shape.
struct DimsAttrs {
  Dims dims;
  bool operator==(const DimsAttrs&) const = default;
};

// convert and stochastic-convert.
struct ConvertAttrs {
  Rounding rounding;
  bool operator==(const ConvertAttrs&) const = default;
};

enum class Direction : uint8_t { eq, ne, lt, le, gt, ge };

struct CompareAttrs {
  Direction direction = Direction::eq;
  bool total_order = false;
  bool operator==(const CompareAttrs&) const = default;
};

struct ReducePrecisionAttrs {
  int64_t exponent_bits = 0, mantissa_bits = 0;
  bool operator==(const ReducePrecisionAttrs&) const = default;
};

struct SliceAttrs {
  Dims starts, limits, strides;
  bool operator==(const SliceAttrs&) const = default;
};

struct PadAttrs {
  Dims low, high, interior;
  bool operator==(const PadAttrs&) const = default;
};

// gather and scatter, which mirror each other. Each comment gives HLO's names for the two.
struct IndexingAttrs {
  Dims window_dims;            // offset_dims, update_window_dims
  Dims collapsed_dims;         // collapsed_slice_dims, inserted_window_dims
  Dims index_map;              // start_index_map, scatter_dims_to_operand_dims
  Dims operand_batching_dims;  // operand_batching_dims, input_batching_dims
  Dims indices_batching_dims;  // start_indices_batching_dims, scatter_indices_batching_dims
  int64_t index_vector_dim = 0;
  Dims slice_sizes;  // gather only
  bool indices_are_sorted = false, unique_indices = false;
  bool operator==(const IndexingAttrs&) const = default;
};

// dot, ragged-dot and scaled-dot.
struct DotAttrs {
  Dims lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
  Dims lhs_ragged, rhs_group;  // ragged-dot only
  std::string algorithm;       // Such as "dot_bf16_bf16_f32"; empty if none is given.
  bool operator==(const DotAttrs&) const = default;
};

struct WindowDim {
  int64_t size = 1, stride = 1, pad_low = 0, pad_high = 0, base_dilation = 1, window_dilation = 1;
  bool reversed = false;
  bool operator==(const WindowDim&) const = default;
};
using Window = std::vector<WindowDim>;

// reduce-window and select-and-scatter.
struct WindowAttrs {
  Window window;
  bool operator==(const WindowAttrs&) const = default;
};

struct ConvolutionAttrs {
  Window window;
  int64_t input_batch = 0, input_feature = 0, kernel_input = 0, kernel_output = 0;
  int64_t output_batch = 0, output_feature = 0;
  Dims input_spatial, kernel_spatial, output_spatial;
  int64_t feature_groups = 1, batch_groups = 1;
  bool operator==(const ConvolutionAttrs&) const = default;
};

struct SortAttrs {
  int64_t dim = 0;
  bool is_stable = false;
  bool operator==(const SortAttrs&) const = default;
};

struct TopKAttrs {
  int64_t k = 0;
  bool largest = true;
  bool operator==(const TopKAttrs&) const = default;
};

enum class FftKind : uint8_t { fft, ifft, rfft, irfft };

struct FftAttrs {
  FftKind kind = FftKind::fft;
  Dims lengths;
  bool operator==(const FftAttrs&) const = default;
};

enum class Transposition : uint8_t { none, transpose, adjoint };

// triangular-solve, and cholesky, which has only `lower`.
struct TriangularAttrs {
  bool lower = false, left_side = false, unit_diagonal = false;
  Transposition transposition = Transposition::none;
  bool operator==(const TriangularAttrs&) const = default;
};

struct BatchNormAttrs {
  float epsilon = 0;
  int64_t feature_index = 0;
  bool operator==(const BatchNormAttrs&) const = default;
};

// rng (its distribution) and rng-bit-generator (its algorithm), as spelled in text: "rng_philox".
// fusion (its kind): "kLoop".
struct KindAttrs {
  std::string kind;
  bool operator==(const KindAttrs&) const = default;
};

struct CustomCallAttrs {
  std::string target;
  bool has_side_effect = false;
  bool operator==(const CustomCallAttrs&) const = default;
};

struct CollectiveAttrs {
  std::vector<Dims> groups;  // replica_groups, or collective-permute's source_target_pairs
  Dims dims;
  int64_t channel_id = -1;  // -1 if there is none.
  bool use_global_device_ids = false;
  bool operator==(const CollectiveAttrs&) const = default;
};

using Attributes =
    std::variant<std::monostate, IndexAttrs, ConstantAttrs, DimsAttrs, ConvertAttrs, CompareAttrs,
                 ReducePrecisionAttrs, SliceAttrs, PadAttrs, IndexingAttrs, DotAttrs, WindowAttrs,
                 ConvolutionAttrs, SortAttrs, TopKAttrs, FftAttrs, TriangularAttrs, BatchNormAttrs,
                 KindAttrs, CustomCallAttrs, CollectiveAttrs>;

}  // namespace ulpine
