// Highway compiles this file once for each instruction set.
#include "ulpine/host/fft/vector_routines.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <tuple>

#include "ulpine/host/fft/work_area.h"

// Vectors of no fixed size cannot be members of a struct.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define HWY_TARGET_INCLUDE "ulpine/host/fft/vector_routines.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ulpine::host::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A complex number in each lane.
template <typename Tag>
struct Pairs {
  using Real = hn::TFromD<Tag>;
  using Vector = hn::Vec<Tag>;
  static constexpr int kCount = hn::MaxLanes(Tag());

  static Pairs splat(std::complex<Real> z) { return {Set(Tag(), z.real()), Set(Tag(), z.imag())}; }
  static Pairs load(const std::complex<Real>* from) {
    Pairs pairs;
    LoadInterleaved2(Tag(), reinterpret_cast<const Real*>(from), pairs.re, pairs.im);
    return pairs;
  }
  void store(std::complex<Real>* to) const {
    StoreInterleaved2(re, im, Tag(), reinterpret_cast<Real*>(to));
  }

  Pairs operator+(Pairs z) const { return {re + z.re, im + z.im}; }
  Pairs operator-(Pairs z) const { return {re - z.re, im - z.im}; }
  Pairs operator*(Real x) const { return {re * Set(Tag(), x), im * Set(Tag(), x)}; }
  Pairs operator*(Pairs z) const {
    return {NegMulAdd(im, z.im, re * z.re), MulAdd(im, z.re, re * z.im)};
  }
  Pairs plus_product(Pairs z, Real x) const {
    return {MulAdd(z.re, Set(Tag(), x), re), MulAdd(z.im, Set(Tag(), x), im)};
  }
  Pairs plus_i_times(Pairs z) const { return {re - z.im, im + z.re}; }
  Pairs minus_i_times(Pairs z) const { return {re + z.im, im - z.re}; }
  Pairs conjugate() const { return {re, Neg(im)}; }
  Pairs reversed() const { return {Reverse(Tag(), re), Reverse(Tag(), im)}; }

  Vector re, im;
};

template <typename Real>
using Full = Pairs<hn::ScalableTag<Real>>;
template <typename Real>
using Single = Pairs<hn::CappedTag<Real, 1>>;
template <typename Real>
constexpr int kLanes = Full<Real>::kCount;

// Butterflies: the forward transforms of a few elements.

template <typename P>
HWY_INLINE std::array<P, 4> four_point(P a, P b, P c, P d) {
  return {(a + c) + (b + d), (a - c).minus_i_times(b - d), (a + c) - (b + d),
          (a - c).plus_i_times(b - d)};
}

template <typename P>
HWY_INLINE std::array<P, 8> eight_point(const std::array<P, 8>& x) {
  constexpr auto kRootHalf = std::numbers::sqrt2_v<typename P::Real> / 2;
  const auto even = four_point(x[0], x[2], x[4], x[6]), odd = four_point(x[1], x[3], x[5], x[7]);
  const P first = odd[1].minus_i_times(odd[1]), third = odd[3].plus_i_times(odd[3]);
  return {even[0] + odd[0],
          even[1].plus_product(first, kRootHalf),
          even[2].minus_i_times(odd[2]),
          even[3].plus_product(third, -kRootHalf),
          even[0] - odd[0],
          even[1].plus_product(first, -kRootHalf),
          even[2].plus_i_times(odd[2]),
          even[3].plus_product(third, kRootHalf)};
}

// Outputs k and radix - k share their products, and so do the inputs j and radix - j.
template <typename P, size_t kSize>
HWY_INLINE void odd_point(std::array<P, kSize>& x, int radix,
                          const std::complex<typename P::Real>* roots) {
  std::array<P, kSize / 2 + 1> sums, differences;
  const P first = x[0];
  for (int j = 1; j <= radix / 2; ++j) {
    sums[j] = x[j] + x[radix - j];
    differences[j] = x[j] - x[radix - j];
    x[0] = x[0] + sums[j];
  }
  for (int k = 1; k <= radix / 2; ++k) {
    P cosines = first.plus_product(sums[1], roots[k].real());
    P sines = differences[1] * roots[k].imag();
    for (int j = 2, power = k; j <= radix / 2; ++j) {
      power += power + k < radix ? k : k - radix;
      cosines = cosines.plus_product(sums[j], roots[power].real());
      sines = sines.plus_product(differences[j], roots[power].imag());
    }
    x[k] = cosines.plus_i_times(sines);
    x[radix - k] = cosines.minus_i_times(sines);
  }
}

// Passes over a block, which holds one line in each lane. kLargestRadix stands for any odd radix.

template <int kRadix, typename Real>
void run_pass(const RadixPass<Real>& pass, Full<Real>* block, int64_t size) {
  const int radix = kRadix == kLargestRadix ? pass.radix : kRadix;
  const int64_t spacing = pass.spacing;
  const std::complex<Real>*roots = pass.roots.data(), *all_twiddles = pass.twiddles.data();
  for (Full<Real>* part = block; part < block + size; part += radix * spacing) {
    for (int64_t i = 0; i < spacing; ++i) {
      std::array<Full<Real>, kRadix> x;
      for (int k = 0; k < radix; ++k) x[k] = part[i + k * spacing];
      if constexpr (kRadix == 2) x = {x[0] + x[1], x[0] - x[1]};
      if constexpr (kRadix == 4) x = four_point(x[0], x[1], x[2], x[3]);
      if constexpr (kRadix == 8) x = eight_point(x);
      if constexpr (kRadix % 2 == 1) odd_point(x, radix, roots);
      if (i > 0) {
        const std::complex<Real>* twiddles = all_twiddles + i * (radix - 1);
        for (int k = 1; k < radix; ++k) x[k] = x[k] * Full<Real>::splat(twiddles[k - 1]);
      }
      for (int k = 0; k < radix; ++k) part[i + k * spacing] = x[k];
    }
  }
}

template <typename Real>
void run_passes(std::span<const RadixPass<Real>> passes, Full<Real>* block, int64_t size) {
  if (passes.empty()) return;
  const RadixPass<Real>& pass = passes.front();
  switch (pass.radix) {
    case 2: run_pass<2>(pass, block, size); break;
    case 3: run_pass<3>(pass, block, size); break;
    case 4: run_pass<4>(pass, block, size); break;
    case 5: run_pass<5>(pass, block, size); break;
    case 7: run_pass<7>(pass, block, size); break;
    case 8: run_pass<8>(pass, block, size); break;
    default: run_pass<kLargestRadix>(pass, block, size);
  }
  // Going depth first does the later passes within the first-level cache.
  constexpr int64_t kCachedSize = (24 << 10) / sizeof(Full<Real>);
  const int64_t part = size > kCachedSize ? pass.spacing : size;
  for (int64_t first = 0; first < size; first += part) {
    run_passes(passes.subspan(1), block + first, part);
  }
}

// Moving lines into a block and out of it.

template <typename Real>
using Tile = std::array<typename Full<Real>::Vector, kLanes<Real>>;

// Each round rotates the bits of an element's row and column, read as one number, by one place.
template <typename Real, int kRemaining = kLanes<Real>>
HWY_INLINE Tile<Real> transposed(const Tile<Real>& tile) {
  if constexpr (kRemaining == 1) {
    return tile;
  } else {
    constexpr int kHalf = kLanes<Real> / 2;
    Tile<Real> next;
    for (int i = 0; i < kHalf; ++i) {
      next[i] = ConcatEven(hn::ScalableTag<Real>(), tile[2 * i + 1], tile[2 * i]);
      next[kHalf + i] = ConcatOdd(hn::ScalableTag<Real>(), tile[2 * i + 1], tile[2 * i]);
    }
    return transposed<Real, kRemaining / 2>(next);
  }
}

// How many elements of each row a tile holds.
template <typename Real>
constexpr int kTileLength = kLanes<Real> / 2;

template <typename Real>
bool suits_tiles(Lines<Real> lines, int64_t length) {
  return lines.stride == 1 && kTileLength<Real> > 0 && length >= kTileLength<Real>;
}

// Spare lanes repeat the last line, and the last tile overlaps the one before it.
template <typename Real>
void load_rows(Lines<Real> in, int count, int64_t length, Full<Real>* block) {
  for (int64_t next = 0; next < length; next += kTileLength<Real>) {
    const int64_t first = std::min(next, length - kTileLength<Real>);
    Tile<Real> tile;
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const auto* from = reinterpret_cast<const Real*>(&in(std::min(lane, count - 1), first));
      tile[lane] = LoadU(hn::ScalableTag<Real>(), from);
    }
    tile = transposed<Real>(tile);
    for (int i = 0; i < kTileLength<Real>; ++i) block[first + i] = {tile[2 * i], tile[2 * i + 1]};
  }
}

template <typename Real>
void store_rows(const auto& result, int count, int64_t length, Lines<Real> out) {
  for (int64_t next = 0; next < length; next += kTileLength<Real>) {
    const int64_t first = std::min(next, length - kTileLength<Real>);
    Tile<Real> tile;
    for (int i = 0; i < kTileLength<Real>; ++i) {
      const Full<Real> pairs = result(first + i);
      tile[2 * i] = pairs.re;
      tile[2 * i + 1] = pairs.im;
    }
    tile = transposed<Real>(tile);
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      if (lane == count) break;
      StoreU(tile[lane], hn::ScalableTag<Real>(), reinterpret_cast<Real*>(&out(lane, first)));
    }
  }
}

template <typename Real>
void load_block(Lines<Real> in, int count, int64_t length, Full<Real>* block) {
  if (suits_tiles(in, length)) return load_rows(in, count, length, block);
  const bool is_whole = in.line_stride == 1 && count == kLanes<Real>;
  std::array<std::complex<Real>, kLanes<Real>> gathered = {};
  for (int64_t i = 0; i < length; ++i) {
    for (int lane = 0; !is_whole && lane < count; ++lane) gathered[lane] = in(lane, i);
    block[i] = Full<Real>::load(is_whole ? &in(0, i) : gathered.data());
  }
}

// `result(i)` gives element i of each line.
template <typename Real>
void store_block(const auto& result, int count, int64_t length, Lines<Real> out) {
  if (suits_tiles(out, length)) return store_rows(result, count, length, out);
  const bool is_whole = out.line_stride == 1 && count == kLanes<Real>;
  std::array<std::complex<Real>, kLanes<Real>> scattered;
  for (int64_t i = 0; i < length; ++i) {
    result(i).store(is_whole ? &out(0, i) : scattered.data());
    for (int lane = 0; !is_whole && lane < count; ++lane) out(lane, i) = scattered[lane];
  }
}

template <typename Real>
void transform(const RadixPlan<Real>& plan, Lines<Real> in, Lines<Real> out, int64_t count) {
  const int64_t length = std::ssize(plan.positions);
  const WorkArea<Real> area(kLanes<Real>, length);
  auto* const block = reinterpret_cast<Full<Real>*>(area.data());
  const auto result = [block, positions = plan.positions.data(), scale = plan.scale](int64_t i)
                          HWY_ATTR { return block[positions[i]] * scale; };
  for (int64_t first = 0; first < count; first += kLanes<Real>) {
    const int lines = static_cast<int>(std::min<int64_t>(count - first, kLanes<Real>));
    load_block(in.from(first), lines, length, block);
    run_passes<Real>(plan.passes, block, length);
    store_block(result, lines, length, out.from(first));
  }
}

// Work along one line, by whole vectors and then by single elements.

template <typename Real>
void multiply(Lines<Real> in, std::span<const std::complex<Real>> factors, Lines<Real> out) {
  int64_t i = 0;
  const auto advance = [&]<typename P>(P) HWY_ATTR {
    for (; i + P::kCount <= std::ssize(factors); i += P::kCount) {
      (P::load(&in(0, i)) * P::load(&factors[i])).store(&out(0, i));
    }
  };
  if (in.stride == 1 && out.stride == 1) advance(Full<Real>());
  advance(Single<Real>());
}

template <typename Real>
void mix_ends(const std::complex<Real>* in, const std::complex<Real>* factors,
              std::complex<Real>* out, int64_t length) {
  int64_t k = 1;
  const auto advance = [&]<typename P>(P) HWY_ATTR {
    for (; k + P::kCount - 1 <= length / 2; k += P::kCount) {
      const int64_t mirror = length - (k + P::kCount - 1);
      const P a = P::load(in + k), b = P::load(in + mirror).reversed().conjugate();
      const P mean = (a + b) * Real{0.5}, turned = (a - b) * P::load(factors + k);
      (mean + turned).store(out + k);
      (mean - turned).conjugate().reversed().store(out + mirror);
    }
  };
  advance(Full<Real>());
  advance(Single<Real>());
}

template <typename Real>
constexpr VectorRoutines<Real> kRoutines = {kLanes<Real>, transform, multiply, mix_ends};

std::tuple<VectorRoutines<float>, VectorRoutines<double>> all_routines() {
  return {kRoutines<float>, kRoutines<double>};
}

}  // namespace
}  // namespace ulpine::host::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpine::host {

HWY_EXPORT(all_routines);

template <typename Real>
const VectorRoutines<Real>& VectorRoutines<Real>::for_this_cpu() {
  static const auto routines = std::get<VectorRoutines>(HWY_DYNAMIC_DISPATCH(all_routines)());
  return routines;
}

template struct VectorRoutines<float>;
template struct VectorRoutines<double>;

}  // namespace ulpine::host
#endif
