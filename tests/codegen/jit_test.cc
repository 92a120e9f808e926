// Every opcode, on every instruction set that this CPU has, against plain C++.
#include "ulpine/codegen/jit.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdio>
#include <deque>
#include <fstream>
#include <functional>

#include "support/check.h"
#include "ulpine/array/bits.h"
#include "ulpine/codegen/lower.h"
#include "ulpine/kernel/builder.h"

namespace ulpine::kernel {
namespace {

using enum Scalar;
using codegen::host_target;
using codegen::Isa;
using codegen::Target;
using Codes = std::vector<uint64_t>;
using Lane = std::function<uint64_t(int)>;

constexpr std::array kIntegers = {i8, i16, i32, i64, u8, u16, u32, u64};
constexpr std::array kUnsigned = {u8, u16, u32, u64};
// A scalar, and vectors narrower and wider than a register.
constexpr std::array kLaneCounts = {1, 2, 8, 32};

ElementType element_type_of(Scalar scalar) {
  if (!is_float(scalar)) return integer_type(bits_of(scalar), is_signed(scalar));
  return scalar == f16 ? F16 : scalar == f32 ? F32 : F64;
}

std::vector<Target> runnable_targets() {
  std::vector targets = {host_target(128), host_target(256), host_target(512), host_target(128)};
  targets.back().isa = Isa::portable;
  if (Target older = targets[2]; older.isa == Isa::avx512_vbmi) {
    older.isa = Isa::avx512;
    older.features = "";
    targets.push_back(older);
  }
  return targets;
}

// A kernel that reads what it is given and writes what is expected of it.
class Probe : public Builder {
 public:
  Probe() : Builder(host_machine()) {}

  Codes random_codes(Scalar scalar, int count, test::Values values = test::Values::special) {
    Codes codes(count);
    for (auto& code : codes) code = test::random_code(element_type_of(scalar), values, random_);
    return codes;
  }

  Value memory(Scalar scalar, const Codes& codes) {
    std::byte* data = inputs_.emplace_back(codes.size() * 8).data();
    for (int i = 0; i < std::ssize(codes); ++i) store_field(data, i, bits_of(scalar), codes[i]);
    buffers_.push_back(data);
    return buffer(std::ssize(buffers_) - 1);
  }

  Value input(Scalar scalar, const Codes& codes) {
    return load({scalar, static_cast<int>(codes.size())}, memory(scalar, codes), Memory::fixed);
  }

  Value borrow(void* data) {
    buffers_.push_back(data);
    return buffer(std::ssize(buffers_) - 1);
  }

  void expect(const std::string& name, Value value, const Lane& want) {
    if (value.scalar() == boolean) value = cast(value, u8);
    Expectation& entry = expectations_.emplace_back(
        Expectation{fmt::format("{} giving {}", name, value.type()), value.scalar()});
    for (int i = 0; i < value.lanes(); ++i) {
      entry.want.push_back(want(i) & low_bits(bits_of(value.scalar())));
    }
    store(memory(value.scalar(), entry.want), value);
    entry.got = &inputs_.back();
  }

  void check(int64_t begin = 0, int64_t end = 1) {
    const Kernel kernel = finish();
    for (const Target& target : runnable_targets()) {
      for (const Expectation& entry : expectations_) std::ranges::fill(*entry.got, std::byte{0xA5});
      std::vector<std::byte> scratch(kernel.scratch_bytes);
      LoadedKernel(compile_kernel(kernel, target))
          .function()(buffers_.data(), begin, end, scratch.data());
      for (const Expectation& entry : expectations_) compare(entry, target);
    }
  }

 private:
  struct Expectation {
    std::string name;
    Scalar scalar;
    Codes want;
    std::vector<std::byte>* got;
  };

  static void compare(const Expectation& entry, const Target& target) {
    for (int i = 0; i < std::ssize(entry.want); ++i) {
      const uint64_t got = load_field(entry.got->data(), i, bits_of(entry.scalar));
      ASSERT_TRUE(test::codes_match(element_type_of(entry.scalar), got, entry.want[i], {}))
          << fmt::format("{} on {} ({}): lane {} is {:#x}, not {:#x}", entry.name, target,
                         static_cast<int>(target.isa), i, got, entry.want[i]);
    }
  }

  test::Random random_{1};
  std::deque<std::vector<std::byte>> inputs_;
  std::vector<void*> buffers_;
  std::vector<Expectation> expectations_;
};

void add_integer_ops(Probe& probe, Scalar scalar, int lanes) {
  const int bits = bits_of(scalar);
  const Codes p = probe.random_codes(scalar, lanes);
  const Codes q = probe.random_codes(scalar, lanes);
  const Value x = probe.input(scalar, p);
  const Value y = probe.input(scalar, q);
  using Wide = __int128;
  const auto expect = [&](const char* name, Value value, const std::function<Wide(Wide, Wide)>& f) {
    const auto widen = [&](uint64_t code) {
      return is_signed(scalar) ? Wide{decode_integer(element_type_of(scalar), code)} : Wide{code};
    };
    probe.expect(name, value, [&](int i) { return f(widen(p[i]), widen(q[i])); });
  };
  expect("add", x + y, std::plus());
  expect("sub", x - y, std::minus());
  expect("mul", x * y, std::multiplies<uint64_t>());
  expect("and", x & y, std::bit_and());
  expect("or", x | y, std::bit_or());
  expect("xor", x ^ y, std::bit_xor());
  expect("eq", eq(x, y), std::equal_to());
  expect("ne", ne(x, y), std::not_equal_to());
  expect("lt", x < y, std::less());
  expect("le", x <= y, std::less_equal());
  expect("min", min(x, y), [](Wide a, Wide b) { return std::min(a, b); });
  expect("max", max(x, y), [](Wide a, Wide b) { return std::max(a, b); });
  expect("neg", -x, [](Wide a, Wide) { return -a; });
  expect("abs", abs(x), [](Wide a, Wide) { return a < 0 ? -a : a; });
  expect("shl", x << (y & 7), [](Wide a, Wide b) { return a << (b & 7); });
  expect("shr", x >> (y & 7), [](Wide a, Wide b) { return a >> (b & 7); });
  expect("select", select(x < y, x + 1, y), [](Wide a, Wide b) { return a < b ? a + 1 : b; });
  probe.expect("popcount", popcount(x), [&](int i) { return std::popcount(p[i]); });
  probe.expect("count_leading_zeros", count_leading_zeros(x),
               [&](int i) { return bits - std::bit_width(p[i]); });
  if (lanes > 2) return;  // Division is a lane at a time.
  expect("div", x / ((y & 63) + 1), [](Wide a, Wide b) { return a / ((b & 63) + 1); });
  expect("rem", x % ((y & 63) + 1), [](Wide a, Wide b) { return a % ((b & 63) + 1); });
}

template <typename Float, typename Bits>
void add_float_ops(Probe& probe, Scalar scalar, int lanes) {
  const Codes p = probe.random_codes(scalar, lanes);
  const Codes q = probe.random_codes(scalar, lanes);
  const Value x = probe.input(scalar, p);
  const Value y = probe.input(scalar, q);
  const auto expect = [&](const char* name, Value value,
                          const std::function<Float(Float, Float)>& f) {
    probe.expect(name, cast(value, scalar), [&](int i) {
      return std::bit_cast<Bits>(
          f(std::bit_cast<Float, Bits>(p[i]), std::bit_cast<Float, Bits>(q[i])));
    });
  };
  expect("add", x + y, std::plus());
  expect("sub", x - y, std::minus());
  expect("mul", x * y, std::multiplies());
  expect("div", x / y, std::divides());
  expect("eq", eq(x, y), std::equal_to());
  expect("ne", ne(x, y), std::not_equal_to());
  expect("lt", x < y, std::less());
  expect("le", x <= y, std::less_equal());
  expect("min", min(x, y), [](Float a, Float b) { return a < b ? a : b; });
  expect("max", max(x, y), [](Float a, Float b) { return a > b ? a : b; });
  expect("neg", -x, [](Float a, Float) { return -a; });
  expect("abs", abs(x), [](Float a, Float) { return std::abs(a); });
  expect("sqrt", sqrt(x), [](Float a, Float) { return std::sqrt(a); });
  expect("floor", floor(x), [](Float a, Float) { return std::floor(a); });
  expect("ceil", ceil(x), [](Float a, Float) { return std::ceil(a); });
  expect("trunc", trunc(x), [](Float a, Float) { return std::trunc(a); });
  expect("round_even", round_even(x), [](Float a, Float) { return std::nearbyint(a); });
  expect("fma", fma(x, y, -(x * y)), [](Float a, Float b) { return std::fma(a, b, -(a * b)); });
  expect("no contraction", x * 3 - x, [](Float a, Float) { return a * 3 - a; });
  expect("call", call(scalar == f32 ? "fmodf" : "fmod", x, y),
         [](Float a, Float b) { return std::fmod(a, b); });
}

void add_cast(Probe& probe, Scalar from, Scalar to, int lanes) {
  const ElementType source = element_type_of(from);
  const ElementType result = element_type_of(to);
  Codes codes = probe.random_codes(from, lanes);
  if (is_float(from) && !is_float(to)) {
    for (uint64_t& code : codes) {
      const double value = decode_double(source, code);
      if (!(value >= result.lowest_finite() && value < result.max_finite())) code = 0;
    }
  }
  probe.expect(fmt::format("cast of {}", from), cast(probe.input(from, codes), to), [&](int i) {
    return is_float(from) || is_float(to) ? convert_code(source, result, codes[i])
                                          : decode_integer(source, codes[i]);
  });
}

void add_casts(Probe& probe, Scalar from, int lanes) {
  for (const Scalar to : {i8, u16, i32, u32, i64, u64, f32, f64}) add_cast(probe, from, to, lanes);
}

void add_lookups(Probe& probe, Scalar scalar, int lanes) {
  const Codes indices = probe.random_codes(scalar, lanes, test::Values::ordinary);
  for (int entries = 2; entries <= 256; entries *= 2) {
    const Codes table = probe.random_codes(scalar, entries, test::Values::ordinary);
    const bool is_constant = (std::countr_zero<unsigned>(entries * lanes) & 1) != 0;
    const Value held =
        is_constant ? probe.constant_bits(scalar, table) : probe.input(scalar, table);
    probe.expect(fmt::format("lookup in {}", entries), lookup(held, probe.input(scalar, indices)),
                 [&](int i) { return table[indices[i] % entries]; });
  }
}

void add_lane_ops(Probe& probe, int lanes) {
  const Codes p = probe.random_codes(i16, 2 * lanes);
  const Codes q = probe.random_codes(i16, 2 * lanes);
  const Codes sums = probe.random_codes(i32, lanes);
  const Value x = probe.input(i16, p);
  const Value y = probe.input(i16, q);
  const auto product = [&](int i) { return decode_integer(S16, p[i]) * decode_integer(S16, q[i]); };
  probe.expect("dot_words", dot_words(x, y, probe.input(i32, sums)),
               [&](int i) { return sums[i] + product(2 * i) + product(2 * i + 1); });
  probe.expect("bitcast", bitcast(x, u32), [&](int i) { return p[2 * i] | p[2 * i + 1] << 16; });
  probe.expect("splat", splat(slice_lanes(x, 1, 1), lanes), [&](int) { return p[1]; });
  const auto source = [&](int i) { return (5 * i + 3) % (4 * lanes); };
  probe.expect("shuffle", shuffle(x, y, lane_list(lanes, source)),
               [&](int i) { return joined(p, q)[source(i)]; });
  const auto odd = [](int i) { return 2 * i + 1; };
  probe.expect("odd lanes of two", bitcast(shuffle(x, y, lane_list(2 * lanes, odd)), u32),
               [&](int i) { return joined(p, q)[4 * i + 1] | joined(p, q)[4 * i + 3] << 16; });
  probe.expect("odd booleans", shuffle(eq(x & 1, 1), lane_list(lanes, odd)),
               [&](int i) { return p[odd(i)] & 1; });
  const Value first_is_less = slice_lanes(x, 0, 1) < slice_lanes(y, 0, 1);
  const Codes& chosen = decode_integer(S16, p[0]) < decode_integer(S16, q[0]) ? p : q;
  probe.expect("select of all", select(first_is_less, x, y), [&](int i) { return chosen[i]; });
  probe.expect("any", any(eq(x, p.back())), [](int) { return 1; });
  probe.expect("any", any(x < min(x, y)), [](int) { return 0; });
}

TEST(Jit, Arithmetic) {
  for (const int lanes : {1, 2, 16}) {
    Probe probe;
    for (const Scalar scalar : kIntegers) add_integer_ops(probe, scalar, lanes);
    add_float_ops<float, uint32_t>(probe, f32, lanes);
    add_float_ops<double, uint64_t>(probe, f64, lanes);
    probe.check();
  }
}

TEST(Jit, Casts) {
  for (const int lanes : {1, 2, 16}) {
    Probe probe;
    for (const Scalar from : {u8, i16, i32, u32, i64, u64, f32, f64}) add_casts(probe, from, lanes);
    add_cast(probe, f16, f32, lanes);
    add_cast(probe, f32, f16, lanes);
    probe.check();
  }
}

TEST(Jit, OutOfRangeCastStaysInItsType) {
  Probe probe;
  const Value huge = probe.input(f32, Codes(16, std::bit_cast<uint32_t>(70000.0F)));
  probe.expect("high bits", cast(cast(huge, u8), u32) >> 8, [](int) { return 0; });
  probe.check();
}

TEST(Jit, Lookups) {
  for (const int lanes : kLaneCounts) {
    Probe probe;
    for (const Scalar scalar : kUnsigned) add_lookups(probe, scalar, lanes);
    probe.check();
  }
}

TEST(Jit, OpsAcrossLanes) {
  Probe probe;
  for (const int lanes : kLaneCounts) add_lane_ops(probe, lanes);
  probe.check();
}

TEST(Jit, PartialAccessesTouchOnlyTheirLanes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  auto* pages = static_cast<std::byte*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  for (const Scalar scalar : kUnsigned) {
    Probe probe;
    for (const auto& [count, lanes] : {std::pair{1, 16}, {3, 4}, {7, 8}, {8, 16}, {21, 32}}) {
      const Value last = offset(probe.borrow(pages + page), -count * bits_of(scalar) / 8);
      const Codes codes = probe.random_codes(scalar, lanes, test::Values::ordinary);
      const auto reversed = [&](int i) { return i < count ? codes[count - 1 - i] : 0; };
      Codes backwards(lanes, 1 << 30);
      for (int i = 0; i < count; ++i) backwards[i] = count - 1 - i;
      const Value indices = probe.input(count < 8 ? i64 : i32, backwards);

      probe.store(last, probe.input(scalar, codes), count);
      probe.expect("load", probe.load({scalar, lanes}, last, Memory::changing, count),
                   [&](int i) { return i < count ? codes[i] : 0; });
      probe.expect("gather", probe.gather(scalar, last, indices, Memory::changing, count),
                   reversed);
      probe.scatter(last, indices, probe.input(scalar, codes), count);
      probe.expect("scatter", probe.load({scalar, lanes}, last, Memory::changing, count), reversed);
      probe.prefetch(offset(last, 1024));
    }
    probe.check();
  }
  munmap(pages, 2 * page);
}

TEST(Jit, ScatterGoesInLaneOrder) {
  Probe probe;
  const Value slot = probe.scratch(4);
  probe.scatter(slot, probe.input(i32, Codes(16, 0)), probe.iota({i32, 16}));
  probe.expect("scatter", probe.load({i32}, slot, Memory::changing), [](int) { return 15; });
  probe.check();
}

// Counts the steps that each unit takes to reach 1 under Collatz's map, weighted by a table.
void add_control_flow(Probe& probe, uint64_t want) {
  const std::array<int64_t, 2> weights = {1, 100};
  const Value table = probe.table(std::as_bytes(std::span(weights)));
  const Variable total(probe.index(0));
  probe.loop(probe.begin(), probe.end(), [&](Value unit) {
    const Variable n(unit);
    probe.loop_while([&] { return n.get() > 1; },
                     [&] {
                       const Value odd = n.get() & 1;
                       total.set(total.get() + probe.gather(i64, table, odd, Memory::fixed));
                       probe.branch(
                           ne(odd, 0), [&] { n.set(3 * n.get() + 1); }, [&] { n.set(n.get() / 2); },
                           Likelihood::rare);
                     });
    probe.loop(3, [&](Value i) { total.set(total.get() + i * unit * 1000); });
  });
  probe.expect("steps", total.get(), [&](int) { return want; });
}

TEST(Jit, ControlFlow) {
  for (const auto& [begin, end, want] : {std::array{2, 5, 27208}, {4, 4, 0}, {9, 2, 0}}) {
    Probe probe;
    add_control_flow(probe, want);
    probe.check(begin, end);
  }
}

TEST(Jit, UnknownFunctionIsAnError) {
  Probe probe;
  probe.expect("call", call("no_such_function", probe.input(f64, {0})), [](int) { return 0; });
  EXPECT_THAT([&] { probe.check(); },
              testing::ThrowsMessage<InternalError>(testing::HasSubstr("no_such_function")));
}

// The library holds only the host's code generator, so LLVM's own compiler does the last step.
TEST(Jit, LowersForAArch64) {
  Probe probe;
  for (const Scalar scalar : {i8, u32, i64}) add_integer_ops(probe, scalar, 4);
  for (const Scalar scalar : kUnsigned) add_lookups(probe, scalar, 16);
  add_float_ops<float, uint32_t>(probe, f32, 4);
  add_casts(probe, f32, 4);
  add_cast(probe, f32, f16, 4);
  add_lane_ops(probe, 4);
  add_control_flow(probe, 0);

  const std::string path = fmt::format("{}aarch64-{}.ll", testing::TempDir(), getpid());
  std::ofstream(path) << codegen::lower_to_text(probe.finish(), codegen::aarch64_target());
  FILE* llc = popen(fmt::format("'{}' -o - '{}'", ULPINE_LLC, path).c_str(), "r");
  std::string assembly;
  for (int c = 0; (c = fgetc(llc)) != EOF;) assembly += static_cast<char>(c);
  EXPECT_EQ(pclose(llc), 0);
  std::remove(path.c_str());
  for (const char* instruction : {"tbl\tv", "fmla\tv", "frintn\tv", "fcvtn\tv", "smull"}) {
    EXPECT_NE(assembly.find(instruction), std::string::npos) << instruction;
  }
}

}  // namespace
}  // namespace ulpine::kernel
