#include "ulpine/passes/simplify.h"

#include "passes/programs.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/pipeline.h"

namespace ulpine::test {
namespace {

void simplify_fully(Module& module) {
  for (bool changed = true; changed;) {
    changed = simplify(module);
    changed |= share_common_subexpressions(module);
    changed |= simplify_loops(module);
  }
  finish_simplifying(module);
}

struct Rule {
  std::string body;  // May read x = $[4,6] and k, a constant that fills that shape.
  std::string expected;
  ElementType type = F32;
  std::string k = "0";
};

const Rule kRules[] = {
    {"ROOT r = $[4,6] multiply(k, x)", "", F32, "1"},
    {"ROOT r = $[4,6] add(x, k)", "", F32, "-0"},
    {"ROOT r = $[4,6] add(x, k)", "constant:f32 broadcast:f32 add:f32"},
    {"ROOT r = $[4,6] add(x, k)", "", S32},
    {"ROOT r = $[4,6] subtract(x, k)", ""},
    {"ROOT r = $[4,6] subtract(k, x)", "constant:f32 broadcast:f32 subtract:f32"},
    {"ROOT r = $[4,6] multiply(x, k)", "constant:f32 broadcast:f32 multiply:f32"},
    {"ROOT r = $[4,6] multiply(x, k)", "constant:s32 broadcast:s32", S32},
    {"ROOT r = $[4,6] and(x, k)", "", S8, "-1"},
    {"ROOT r = $[4,6] maximum(k, x)", "", F32, "-inf"},
    {"ROOT r = $[4,6] divide(x, k)", "constant:f32 broadcast:f32 multiply:f32", F32, "-8"},
    {"ROOT r = $[4,6] divide(x, k)", "constant:f32 broadcast:f32 divide:f32", F32, "3"},
    {"ROOT r = $[4,6] divide(x, k)", "constant:f32 broadcast:f32 divide:f32", F32, "1.4e-45"},
    {"ROOT r = $[4,6] subtract(x, x)", "subtract:f32"},
    {"ROOT r = $[4,6] subtract(x, x)", "constant:u8 broadcast:u8", U8},
    {"ROOT r = pred[4,6] compare(x, x), direction=NE", "compare:pred"},
    {"ROOT r = pred[4,6] compare(x, x), direction=GE", "constant:pred broadcast:pred", S32},
    {"n = $[4,6] negate(x)  ROOT r = $[4,6] negate(n)", ""},
    {"w = f32[4,6] convert(x)  ROOT r = $[4,6] convert(w)", "", BF16},
    {"w = bf16[4,6] convert(x)  v = bf16[24] reshape(w)  ROOT r = f32[24] convert(v)",
     "reshape:s4 convert:f32", S4},
    {R"(s = f8e8m0fnu[6] constant({5.9e-39, 1.7e38, nan, 1, 0.25, 1024})  w = $[6] convert(s)
        b = $[4,6] broadcast(w), dimensions={1}  ROOT r = $[4,6] divide(x, b))",
     "constant:f8e8m0fnu convert:f32 constant:f32 broadcast:f32 divide:f32 broadcast:f32 "
     "multiply:f32"},
    {"n = bf16[4,6] convert(x)  ROOT r = $[4,6] convert(n)", "convert:bf16 convert:f32"},
    {"w = f32[4,6] convert(x)  ROOT r = s8[4,6] convert(w)", "convert:s8", S16},
    {"w = s32[4,6] convert(x)  ROOT r = s8[4,6] convert(w)", "convert:s8", S16},
    {"a = $[4,6] add(k, k)  ROOT r = $[4,6] multiply(a, k)", "constant:f32 broadcast:f32", F32,
     "3"},
    {"ROOT r = $[4,6] exponential(k)", "constant:f32 exponential:f32 broadcast:f32"},
    {"c = $[3] constant({2, 2, 2})  ROOT r = $[3] negate(c)", "constant:f32 broadcast:f32"},
    {"b = $[4,6,5] broadcast(x), dimensions={0,1}  ROOT r = $[4,6,5] sine(b)",
     "sine:f32 broadcast:f32"},
    {"a = $[4,1,6] reshape(x)  s = $[4,1,6] sine(a)  ROOT r = $[4,6] reshape(s)", "sine:f32"},
    {"a = $[24] reshape(x)  ROOT r = $[2,12] reshape(a)", "reshape:f32"},
    {"ROOT r = $[4,1,6] broadcast(x), dimensions={0,2}", "reshape:f32"},
    {"t = $[6,4] transpose(x), dimensions={1,0}  ROOT r = $[4,6] transpose(t), dimensions={1,0}",
     ""},
    {"s = $[3,3] slice(x), slice={[1:4], [1:6:2]}  ROOT r = $[2,2] slice(s), slice={[1:3], "
     "[0:3:2]}",
     "slice:f32"},
    {"c = $[8,6] concatenate(k, x), dimensions={0}  ROOT r = $[4,6] slice(c), slice={[4:8], [0:6]}",
     ""},
    {"i = s32[] constant(9)  ROOT r = $[2,6] dynamic-slice(x, i, i), dynamic_slice_sizes={2,6}",
     "slice:f32"},
    {R"(t = $[6,4] transpose(x), dimensions={1,0}
        ROOT r = $[4,4] dot(x, t), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
     "dot:s32", S32},
    {R"(i = s32[1] parameter(1)  ROOT r = $[6] gather(x, i), offset_dims={0}, collapsed_slice_dims={0},
        start_index_map={0}, index_vector_dim=0, slice_sizes={1,6})",
     "constant:s32 reshape:s32 dynamic-slice:f32 reshape:f32"},
    {R"(i = s32[1] constant({3})  u = $[6] parameter(1)  ROOT r = $[4,6] scatter(x, i, u), update_window_dims={0},
        inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=overwrite)",
     "constant:s64 constant:s64 reshape:f32 dynamic-update-slice:f32"},
    {R"(i = s32[] constant(4)  u = $[6] parameter(1)  ROOT r = $[4,6] scatter(x, i, u), update_window_dims={0},
        inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=overwrite)",
     "constant:s32 scatter:f32"},
    {R"(a = $[4] reduce(x, c0), dimensions={1}, to_apply=sum  b = $[4] reduce(x, c0), dimensions={1}, to_apply=sum_again
        m = $[4] reduce(x, c0), dimensions={1}, to_apply=larger  ROOT r = ($[4], $[4], $[4]) tuple(a, b, m))",
     "constant:f32 reduce:f32 reduce:f32 tuple"},
    {"i = s32[] constant(-1)  ROOT r = $[4,6] conditional(i, x, x), branch_computations={sine, "
     "cosine}",
     "cosine:f32"},
    {"p = pred[] constant(true)  ROOT r = $[4,6] conditional(p, x, x), true_computation=sine, "
     "false_computation=cosine",
     "sine:f32"},
};

TEST(Simplify, AppliesEachRuleOnlyWhereItIsExact) {
  const std::string others = R"(
      sum_again { a = $[] parameter(0)  b = $[] parameter(1)  ROOT r = $[] add(a, b) }
      sine { a = f32[4,6] parameter(0)  ROOT r = f32[4,6] sine(a) }
      cosine { a = f32[4,6] parameter(0)  ROOT r = f32[4,6] cosine(a) })";
  for (const Rule& rule : kRules) {
    const std::string inputs = fmt::format(
        "x = $[4,6] parameter(0)  c0 = $[] constant({})  k = $[4,6] broadcast(c0), "
        "dimensions={{}}\n",
        rule.k);
    const auto before = program(inputs + rule.body, rule.type, others);
    remove_dead_code(*before->entry);
    const auto simpler = after(*before, simplify_fully);
    EXPECT_EQ(outline(*simpler->entry), rule.expected) << rule.body;
    EXPECT_TRUE(computes_the_same(*before, *simpler, {.values = Values::special})) << rule.body;
  }
}

TEST(SimplifyLoops, KeepsOnlyTheWorkAndStateThatVary) {
  const std::string state = "(s32[], s32[], $[8], bf16[8], $[8], $[8])";
  const std::string loop = fmt::format(R"(
      more {{ s = {0} parameter(0)  i = s32[] get-tuple-element(s), index=0
        n = s32[] get-tuple-element(s), index=1  ROOT r = pred[] compare(i, n), direction=LT }}
      step {{ s = {0} parameter(0)  i = s32[] get-tuple-element(s), index=0
        n = s32[] get-tuple-element(s), index=1  fixed = $[8] get-tuple-element(s), index=2
        narrow = bf16[8] get-tuple-element(s), index=3  total = $[8] get-tuple-element(s), index=4
        unread = $[8] get-tuple-element(s), index=5  one = s32[] constant(1)  j = s32[] add(i, one)
        hoisted = $[8] sine(fixed)  larger = $[8] convert(narrow)  a = $[8] add(total, hoisted)
        b = $[8] multiply(a, larger)  c = $[8] cosine(unread)
        ROOT r = {0} tuple(j, n, fixed, narrow, b, c) }})",
                                       state);
  const auto before = program(fmt::format(R"(
      x = $[8] parameter(0)  y = bf16[8] parameter(1)  z = s32[] constant(0)  n = s32[] constant(3)
      t = {0} tuple(z, n, x, y, x, x)  w = {0} while(t), condition=more, body=step
      a = $[8] get-tuple-element(w), index=2  b = $[8] get-tuple-element(w), index=4
      ROOT r = $[8] add(a, b))",
                                          state),
                              F32, loop);
  const auto simpler = after(*before, simplify_fully);
  EXPECT_TRUE(computes_the_same(*before, *simpler));
  EXPECT_EQ(outline(*simpler->entry),
            "constant:s32 sine:f32 tuple while get-tuple-element:f32 add:f32");
  const Instruction& simpler_loop = *simpler->entry->root->operand(1)->operand(0);
  EXPECT_EQ(to_string(simpler_loop.shape), "(s32[], bf16[8], f32[8], f32[8])");
}

// Grows a program of movement ops, converts and arithmetic, each on earlier values.
class ProgramGrower {
 public:
  ProgramGrower(Builder& b, uint64_t seed) : b_(b), random_(seed) {}

  Instruction* grow(Instruction* x) {
    const int64_t rank = x->shape.rank();
    switch (random_.integer(0, 9)) {
      case 0: return b_.convert(x, one_of({F32, BF16, F16, F8E4M3FN, F8E5M2FNUZ, S4, S8, U8, S32}));
      case 1: return b_.transpose(x, shuffled(dims_between(0, rank)));
      case 2:
        return b_.reshape(
            x, shuffled(rank < 4 ? joined(x->shape.dims(), Dims{1}) : Dims{x->shape.size()}));
      case 3: return b_.reshape(x, without_units(x->shape.dims()));
      case 4: return rank < 4 && x->shape.size() < 50 ? broadcast(x) : x;
      case 5: return slice(x);
      case 6: return b_.reverse(x, rank > 0 ? Dims{random_.integer(0, rank - 1)} : Dims{});
      case 7:
        return rank > 0 && x->shape.size() < 50 ? b_.concatenate({x, partner(x)}, rank - 1) : x;
      case 8:
        return b_.select(
            b_.compare(one_of({Direction::lt, Direction::ge, Direction::ne}), x, partner(x)),
            partner(x), x);
      default:
        return b_.binary(one_of({Op::add, Op::subtract, Op::multiply, Op::divide, Op::minimum}), x,
                         partner(x));
    }
  }

 private:
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_.integer(0, std::ssize(choices) - 1)];
  }

  Dims shuffled(Dims dims) {
    for (int64_t i = 1; i < std::ssize(dims); ++i) std::swap(dims[i], dims[random_.integer(0, i)]);
    return dims;
  }

  static Dims without_units(Dims sizes) {
    std::erase(sizes, 1);
    return sizes;
  }

  Instruction* partner(Instruction* x) {
    if (random_.integer(0, 3) == 0) return random_.integer(0, 1) == 0 ? x : b_.unary(Op::negate, x);
    return b_.full(x->shape, one_of({0.0, -0.0, 1.0, -1.0, 4.0, 3.0, HUGE_VAL}));
  }

  Instruction* broadcast(Instruction* x) {
    const Dims order = shuffled(dims_between(0, x->shape.rank() + 1));
    Dims sizes(order.size(), random_.integer(1, 3));
    for (int64_t dim = 0; dim < x->shape.rank(); ++dim) sizes[order[dim]] = x->shape.dim(dim);
    return b_.broadcast(x, sizes, {order.begin(), order.end() - 1});
  }

  Instruction* slice(Instruction* x) {
    Dims starts, limits, strides;
    for (const int64_t size : x->shape.dims()) {
      starts.push_back(random_.integer(0, size / 2));
      limits.push_back(random_.integer(std::max(starts.back() + 1, size / 2), size));
      strides.push_back(one_of({1, 1, 2}));
    }
    return b_.slice(x, starts, limits, strides);
  }

  Builder& b_;
  Random random_;
};

TEST(Simplify, KeepsTheValuesOfRandomPrograms) {
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    Module module;
    module.entry = module.add_computation("main");
    Builder b(*module.entry);
    ProgramGrower grower(b, seed);
    Instructions values = {b.parameter(Shape(BF16, {3, 1, 4}))};
    for (int i = 0; i < 14; ++i) values.push_back(grower.grow(values.back()));
    module.entry->root = b.tuple(values);
    ASSERT_TRUE(computes_the_same(module, *after(module, prepare_for_fusion),
                                  {.values = Values::special, .seed = seed}))
        << to_string(module);
  }
}

}  // namespace
}  // namespace ulpine::test
