#include "ulpine/passes/sort_keys.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/comparator.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

// Sorting whole rows beats selecting from them, if they are this short or this share is wanted.
constexpr int64_t kMaxSortedTopKRow = 32;
constexpr int64_t kMinRowPerSelected = 4;
// Below this many elements, a second way to sort would not repay its compile time.
constexpr int64_t kMinSizeForTwoSorts = 1 << 14;

// Unsigned integers of `bits` bits that ascend in the order of what they stand for.
struct Ranks {
  Expr words;
  int bits;
};

ElementType word_for(int bits) { return bits <= 32 ? U32 : U64; }

Expr word_like(Expr words, uint64_t code) {
  Builder& b = words.builder();
  return Expr(b, constant_code(b, words.type(), code)).broadcast(words.shape().dims());
}

// Whether rank_elements loses nothing of the type, so that unrank_elements can undo it.
bool has_own_ranks(ElementType type) { return !type.is_float() || type.has_negative_zero(); }

// What to xor with a code to rank it. `negative` says where the code's sign is set.
Expr rank_flips(ElementType type, Expr words, Expr negative, bool descending) {
  const uint64_t all = low_bits(type.bits);
  const uint64_t sign = type.is_signed ? all - all / 2 : 0;
  const Expr flips = word_like(words, descending ? all ^ sign : sign);
  return type.is_float() ? select(negative, word_like(words, descending ? 0 : all), flips) : flips;
}

Ranks rank_elements(Expr x, bool descending, bool total_order) {
  if (!has_own_ranks(x.type())) {
    const std::array wider = {BF16, F16, F32, F64};
    x = x.to(*std::find_if(wider.begin(), wider.end() - 1, [&](ElementType type) {
      return cast_preserves_values(x.type(), type);
    }));
  }
  const ElementType type = x.type();
  Expr code = type.is_boolean() ? x : x.bitcast(integer_type(type.storage_bits(), false));
  code = code.to(word_for(type.bits));
  const Expr sign = word_like(code, uint64_t{1} << (type.bits - 1));
  if (type.is_float() && !total_order) code = select(equal(code, sign), 0, code);
  return {code ^ rank_flips(type, code, code >= sign, descending), type.bits};
}

Expr unrank_elements(Expr words, ElementType type, bool descending) {
  const Expr middle = word_like(words, uint64_t{1} << (type.bits - 1));
  const Expr negative = descending ? words >= middle : words < middle;
  const Expr code = words ^ rank_flips(type, words, negative, descending);
  return type.is_boolean() ? code.to(type)
                           : code.to(integer_type(type.storage_bits(), false)).bitcast(type);
}

Expr sorted_words(Expr words, int64_t dim) {
  Builder& b = words.builder();
  const Shape word(words.type(), {});
  Computation* less = build_computation(b.module(), "less", {word, word},
                                        [](Builder& body, const Instructions& pair) {
                                          return body.compare(Direction::lt, pair[0], pair[1]);
                                        });
  const int64_t last = words.shape().rank() - 1;
  Dims swap = dims_between(0, last + 1);
  std::swap(swap[dim], swap[last]);
  Instruction* rows = b.transpose(words.op(), swap);
  return {b, b.transpose(b.add(Op::sort, {rows}, SortAttrs{last}, {less}), swap)};
}

// Whether each element of `op` is its own position along `dim`.
bool counts_along(const Instruction& op, int64_t dim) {
  if (op.is(Op::iota)) return op.index() == dim;
  return op.is(Op::broadcast) && op.dims() == Dims{dim} && op.operand(0)->is(Op::iota) &&
         op.operand(0)->shape.dim(0) == op.shape.dim(dim);
}

// The elements of `x` at `positions` along `dim`.
Expr take_along(Expr x, Expr positions, int64_t dim) {
  if (counts_along(*x.op(), dim) && x.type().is_integer() && x.type().bits >= 32) {
    return positions.to(x.type());
  }
  const int64_t rank = x.shape().rank();
  const Dims others = other_dims(rank, Dims{dim});
  const IndexingAttrs indexing = {.collapsed_dims = {dim},
                                  .index_map = {dim},
                                  .operand_batching_dims = others,
                                  .indices_batching_dims = others,
                                  .index_vector_dim = rank,
                                  .slice_sizes = Dims(rank, 1)};
  return {x.builder(), x.builder().add(Op::gather, {x.op(), positions.op()}, indexing)};
}

// Regroups keys, given most significant first, into digits of at most `room` bits, least
// significant first. `room` is over 32.
std::vector<Ranks> digits_of(const std::vector<Ranks>& keys, int room) {
  std::vector<Ranks> digits;
  const auto append = [&](Expr words, int bits) {
    if (digits.empty() || digits.back().bits + bits > room) return digits.push_back({words, bits});
    Ranks& digit = digits.back();
    const ElementType word = word_for(digit.bits + bits);
    digit = {words.to(word) << digit.bits | digit.words.to(word), digit.bits + bits};
  };
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    append(key->words.to(U32), std::min(key->bits, 32));
    if (key->bits > 32) append((key->words >> 32).to(U32), key->bits - 32);
  }
  return digits;
}

// Where each element of the stable order comes from, as s32. Keys too long for one word are sorted
// a digit at a time, as in a radix sort.
Expr sorting_positions(const std::vector<Ranks>& keys, int64_t dim) {
  Builder& b = keys[0].words.builder();
  const Shape shape = keys[0].words.shape();
  const auto position_bits = static_cast<int>(std::bit_width<uint64_t>(shape.dim(dim) - 1));
  std::optional<Expr> positions;
  for (const Ranks& digit : digits_of(keys, 64 - position_bits)) {
    const ElementType word = word_for(digit.bits + position_bits);
    const Expr high = positions ? take_along(digit.words, *positions, dim) : digit.words;
    const Expr low(b, b.iota(Shape(word, shape.dims()), dim));
    const Expr sorted = sorted_words(high.to(word) << position_bits | low, dim);
    const Expr step = (sorted.to(U32) & low_bits(position_bits)).to(S32);
    positions = positions ? take_along(*positions, step, dim) : step;
  }
  return *positions;
}

class KeyedSort {
 public:
  KeyedSort(const Instruction& sort, std::vector<SortKey> keys)
      : comparator_(*sort.called[0]), dim_(sort.attrs<SortAttrs>().dim), keys_(std::move(keys)) {}

  Instruction* build(Builder& b, const Instructions& operands) const {
    const ElementType type = operands[0]->type();
    const SortKey& key = keys_[0];
    if (operands.size() > 1 || keys_.size() > 1 || key.value->type() != type ||
        !has_own_ranks(type)) {
      return by_positions(b, operands);
    }
    if (key.value->is(Op::parameter) && (key.total_order || !type.is_float())) {
      return by_values(b, operands);
    }
    if (operands[0]->shape.size() < kMinSizeForTwoSorts) return by_positions(b, operands);
    return by_values_if_they_are_the_keys(b, operands[0]);
  }

 private:
  Ranks rank_key(Builder& b, const SortKey& key, const Instructions& operands) const {
    const Expr values(b, build_sort_key(b, comparator_, key, operands));
    return rank_elements(values, key.descending, key.total_order);
  }

  Expr rank_values(Builder& b, Instruction* x) const {
    return rank_elements({b, x}, keys_[0].descending, /*total_order=*/true).words;
  }

  Instruction* by_positions(Builder& b, const Instructions& operands) const {
    std::vector<Ranks> keys;
    for (const SortKey& key : keys_) keys.push_back(rank_key(b, key, operands));
    const Expr positions = sorting_positions(keys, dim_);
    Instructions results;
    for (Instruction* x : operands) results.push_back(take_along({b, x}, positions, dim_).op());
    return tuple_unless_single(b, results);
  }

  // Elements that tie have the same bits, so their positions do not matter.
  Instruction* by_values(Builder& b, const Instructions& operands) const {
    const Expr sorted = sorted_words(rank_values(b, operands[0]), dim_);
    return unrank_elements(sorted, operands[0]->type(), keys_[0].descending).op();
  }

  // A float's usual key is the float itself, unless it is -0 or an odd NaN. Most arrays have none,
  // and sort twice as fast without positions.
  Instruction* by_values_if_they_are_the_keys(Builder& b, Instruction* x) const {
    const Expr same = equal(rank_key(b, keys_[0], {x}).words, rank_values(b, x));
    Instruction* all_same =
        b.reduce(Op::and_, same.op(), b.scalar(PRED, 1), dims_between(0, x->shape.rank()));
    const auto branch = [&](const char* name, auto method) {
      return build_computation(b.module(), name, {x->shape}, std::bind_front(method, this));
    };
    return b.add(Op::conditional, {all_same, x, x}, {},
                 {branch("sort_values", &KeyedSort::by_values),
                  branch("sort_positions", &KeyedSort::by_positions)});
  }

  const Computation& comparator_;
  int64_t dim_;
  std::vector<SortKey> keys_;
};

Instruction* rewrite_sort(Builder& b, const Instruction& sort) {
  const Shape& shape = sort.operand(0)->shape;
  const int64_t length = shape.dim(sort.attrs<SortAttrs>().dim);
  if (shape.size() == 0 || length == 1) return tuple_unless_single(b, sort.operands);
  if (is_word_sort(sort) || length > INT32_MAX) return nullptr;
  std::vector<SortKey> keys = find_sort_keys(*sort.called[0]);
  return keys.empty() ? nullptr : KeyedSort(sort, std::move(keys)).build(b, sort.operands);
}

bool is_worth_selecting(int64_t k, int64_t length) {
  return k > 0 && length > kMaxSortedTopKRow && length >= k * kMinRowPerSelected;
}

Instruction* rewrite_topk(Builder& b, const Instruction& topk) {
  const Expr x(b, topk.operand(0));
  const auto [k, largest] = topk.attrs<TopKAttrs>();
  const Shape& result = topk.shape.elements()[0];
  const int64_t dim = result.rank() - 1;
  if (result.size() == 0) return zeros(b, topk.shape);
  if (x.shape().dim(dim) > INT32_MAX) {
    throw Unsupported(topk.location, "topk: s32 cannot index the rows of {}", x.shape());
  }
  if (is_word_topk(topk)) return nullptr;

  const Ranks ranks = rank_elements(x, largest, /*total_order=*/true);
  Instruction* positions =
      ranks.bits <= 32 && is_worth_selecting(k, x.shape().dim(dim))
          ? b.get_tuple_element(b.add(Op::topk, {ranks.words.op()}, TopKAttrs{k, false}), 1)
          : b.slice(sorting_positions({ranks}, dim).op(), Dims(dim + 1, 0), result.dims());
  return b.tuple({take_along(x, {b, positions}, dim).op(), positions});
}

}  // namespace

bool sort_by_keys(Module& module) {
  return rewrite(module, [](Builder& b, Instruction& op) -> Instruction* {
    if (op.is(Op::sort)) return rewrite_sort(b, op);
    return op.is(Op::topk) ? rewrite_topk(b, op) : nullptr;
  });
}

bool is_word_sort(const Instruction& op) {
  if (op.operands.size() != 1 || (op.type() != U32 && op.type() != U64)) return false;
  const std::vector<SortKey> keys = find_sort_keys(*op.called[0]);
  return op.attrs<SortAttrs>().dim == op.shape.rank() - 1 && keys.size() == 1 &&
         keys[0].value->is(Op::parameter) && !keys[0].descending;
}

bool is_word_topk(const Instruction& op) {
  const auto [k, largest] = op.attrs<TopKAttrs>();
  return op.operand(0)->type() == U32 && !largest &&
         is_worth_selecting(k, op.operand(0)->shape.dims().back());
}

}  // namespace ulpine
