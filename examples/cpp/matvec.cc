// Builds a program that multiplies fp4 weights by a vector, compiles it and runs it.
#include <fmt/core.h>
#include <ulpine/api/convert.h>
#include <ulpine/api/executable.h>
#include <ulpine/array/typed.h>
#include <ulpine/hlo/builder.h>
#include <ulpine/hlo/text.h>

using namespace ulpine;

std::unique_ptr<Module> build_matvec(int64_t rows, int64_t columns) {
  auto module = std::make_unique<Module>();
  module->entry = module->add_computation("matvec");
  Builder b(*module->entry);
  Instruction* weights = b.parameter(Shape(F4E2M1FN, {rows, columns}));
  Instruction* vector = b.parameter(Shape(F32, {columns}));
  const DotAttrs dims = {.lhs_contracting = {1}, .rhs_contracting = {0}};
  module->entry->root = b.dot(b.convert(weights, F32), vector, dims, F32);
  return module;
}

int main() {
  std::unique_ptr<Module> module = build_matvec(2, 3);
  fmt::print("{}\n", to_string(*module));  // parse_hlo reads this text back.
  const std::unique_ptr<Executable> matvec = compile(std::move(module));

  // In fp4, 0.4 becomes 0.5 and 2.6 becomes 3. The six weights take three bytes.
  const Literal weights = make_literal({2, 3}, {0.4f, 1.0f, 2.6f, -6.0f, 0.0f, 1.5f});
  const Literal arguments[] = {convert(weights, F4E2M1FN), make_literal({3}, {2.0f, 3.0f, 4.0f})};
  const std::vector<float> result = to_vector<float>(matvec->run(arguments));
  fmt::print("result: {} {}\n", result[0], result[1]);
}
