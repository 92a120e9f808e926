#include "ulpine/eval/accumulator.h"

#include "ulpine/eval/scalar.h"
#include "ulpine/hlo/combiner.h"

namespace ulpine::eval {

ElementType sum_type(ElementType type) {
  if (type.is_complex()) return C128;
  return type.is_float() ? F64 : S64;
}

Accumulator::Accumulator(const Computation& combiner, Literals initial, Literals inputs)
    : combiner_(combiner), arguments_(2 * inputs.size()) {
  const bool widens = is_sum_or_product(combiner);
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    ElementType type = combiner.parameters()[i]->type();
    if (widens) {
      wide_ops_.push_back(combining_op(combiner, i).value_or(Op::add));
      type = sum_type(type);
    }
    results_.push_back(convert(initial[i], type).clone());
    inputs_.push_back(convert(inputs[i], type));
  }
}

void Accumulator::combine(int64_t target, int64_t source, bool source_comes_first) {
  const size_t count = results_.size();
  for (size_t i = 0; i < count; ++i) {
    arguments_[i] = element_at(results_[i], target);
    arguments_[count + i] = element_at(inputs_[i], source);
    if (source_comes_first) std::swap(arguments_[i], arguments_[count + i]);
  }
  if (wide_ops_.empty()) {
    const std::span<const Element> combined = combiner_(arguments_);
    for (size_t i = 0; i < count; ++i) set_element(results_[i], target, combined[i]);
    return;
  }
  for (size_t i = 0; i < count; ++i) {
    set_element(results_[i], target,
                apply(wide_ops_[i], results_[i].type(), arguments_[i], arguments_[count + i]));
  }
}

void Accumulator::continue_from(int64_t target, int64_t other) {
  for (Literal& result : results_) set_element(result, target, element_at(result, other));
}

Literal Accumulator::finish(const Shape& shape) const {
  std::vector<Literal> rounded;
  for (const Shape& leaf : shape.leaves()) {
    rounded.push_back(convert(results_[rounded.size()], leaf.type()));
  }
  return pack_results(shape, std::move(rounded));
}

}  // namespace ulpine::eval
