#include "ulpine/passes/flatten.h"

#include <array>

#include "ulpine/hlo/builder.h"
#include "ulpine/hlo/metadata.h"
#include "ulpine/passes/inline.h"

namespace ulpine {
namespace {

// What an op takes over from the calls around it.
struct Heritage {
  std::string prefix;
  Location source;  // From metadata, so it is preferred to a line of HLO text.
  Location location;
  const std::string* attributes = nullptr;
};

class Flattener {
 public:
  explicit Flattener(Module& module) : module_(&module), lines_(module) {}

  Computation* copy(const Computation& original, const Heritage& outer) {
    Builder b(*module_->add_computation(original.name));
    Instructions parameters;
    for (const Instruction* parameter : original.parameters()) {
      parameters.push_back(b.clone(*parameter, parameter->shape, {}));
    }
    b.computation().root = copy_into(b, original, parameters, outer);
    return copies.emplace_back(&b.computation());
  }

  std::vector<Computation*> copies;

 private:
  Instruction* copy_into(Builder& b, const Computation& original, const Instructions& arguments,
                         const Heritage& outer) {
    Instructions values;
    for (const Instruction* op : original.instructions()) {
      Instructions operands;
      for (const Instruction* operand : op->operands) operands.push_back(values[operand->id]);
      values.push_back(op->is(Op::parameter) ? arguments[op->index()]
                                             : copy_op(b, *op, std::move(operands), outer));
    }
    return values[original.root->id];
  }

  Instruction* copy_op(Builder& b, const Instruction& op, Instructions operands,
                       const Heritage& outer) {
    // The results of an inlined call.
    if (op.is(Op::get_tuple_element) && operands[0]->is(Op::tuple)) {
      return operands[0]->operand(op.index());
    }
    Heritage own = inherit(op, outer);
    const std::string name = outer.prefix + op_name_of(op);
    if (op.is(Op::fusion) || (op.is(Op::call) && !is_indivisible_call(op))) {
      if (op.is(Op::call)) own.prefix = name + '/';
      return copy_into(b, *op.called[0], operands, own);
    }
    Instruction* result = b.clone(op, op.shape, std::move(operands));
    set_op_name(*result, name);
    result->location = own.source.line > 0 ? own.source : own.location;
    if (own.attributes != nullptr) result->annotations.set("frontend_attributes", *own.attributes);
    if (op.is(Op::while_) || op.is(Op::conditional)) {
      for (Computation*& callee : result->called) callee = copy(*callee, own);
    }
    return result;
  }

  Heritage inherit(const Instruction& op, Heritage heritage) const {
    if (const Location source = lines_.of(op); source.line > 0) heritage.source = source;
    if (op.location.line > 0) heritage.location = op.location;
    if (const auto* own = op.annotations.find("frontend_attributes")) heritage.attributes = own;
    return heritage;
  }

  Module* module_;
  SourceLines lines_;
};

}  // namespace

bool is_indivisible_call(const Instruction& op) {
  constexpr auto kFunctions = std::to_array<std::string_view>(
      {"_bernoulli",   "_beta",      "_binomial", "_cauchy",           "_dirichlet", "_exponential",
       "_gamma",       "_geometric", "_gumbel",   "_laplace",          "_logistic",  "_normal",
       "_pareto",      "_poisson",   "_rayleigh", "_truncated_normal", "_uniform",   "_weibull_min",
       "digamma_impl", "erf_inv",    "erfc",      "lgamma_impl"});
  if (!op.is(Op::call)) return false;
  const std::string scope = scope_in(op_name_of(op));
  return std::ranges::count(kFunctions, scope.substr(scope.rfind('/') + 1)) > 0;
}

std::vector<Computation*> flatten_calls(Module& module) {
  check_inlined_size(module.computations());
  Flattener flattener(module);
  module.entry = flattener.copy(*module.entry, {});
  module.remove_unreachable_computations();
  return std::move(flattener.copies);
}

}  // namespace ulpine
