#include "ulpine/hlo/aliasing.h"

#include "ulpine/hlo/scanner.h"

namespace ulpine {
namespace {

Dims read_path(Scanner& scanner, const Shape& whole) {
  const Location where = scanner.location();
  Dims path = scanner.integers();
  const Shape* part = &whole;
  for (const int64_t index : path) {
    if (index < 0 || index >= std::ssize(part->elements())) {
      throw InvalidInput(where, "{} has no element {}", *part, index);
    }
    part = &part->elements()[index];
  }
  return path;
}

// "0, {1}"
ParameterPart read_parameter_part(Scanner& scanner, const Computation& entry) {
  const Location where = scanner.location();
  const int64_t number = scanner.integer();
  if (number < 0 || number >= std::ssize(entry.parameters())) {
    throw InvalidInput(where, "{} has no parameter {}", entry.name, number);
  }
  scanner.expect(",");
  return {number, read_path(scanner, entry.parameters()[number]->shape)};
}

// "{0}: (1, {}, may-alias)"
OutputAlias read_output_alias(Scanner& scanner, const Computation& entry) {
  OutputAlias alias{.output_path = read_path(scanner, entry.root->shape)};
  scanner.expect(":");
  scanner.expect("(");
  alias.source = read_parameter_part(scanner, entry);
  if (scanner.accept(",")) {
    alias.must_alias = scanner.accept("must-alias");
    if (!alias.must_alias) scanner.expect("may-alias");
  }
  scanner.expect(")");
  return alias;
}

}  // namespace

Dims Aliasing::donated_parameters() const {
  Dims numbers;
  for (const OutputAlias& alias : aliases) numbers.push_back(alias.source.parameter);
  for (const ParameterPart& donor : donors) numbers.push_back(donor.parameter);
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
  return numbers;
}

Aliasing read_aliasing(const Module& module) {
  Aliasing result;
  const auto read_list = [&](std::string_view name, const auto& read_item) {
    const std::string* text = module.annotations.find(name);
    if (text == nullptr) return;
    Scanner scanner(*text, name);
    scanner.list("{", "}", [&] { read_item(scanner); });
  };
  read_list("input_output_alias", [&](Scanner& scanner) {
    result.aliases.push_back(read_output_alias(scanner, *module.entry));
  });
  read_list("buffer_donor", [&](Scanner& scanner) {
    scanner.expect("(");
    result.donors.push_back(read_parameter_part(scanner, *module.entry));
    scanner.expect(")");
  });
  return result;
}

}  // namespace ulpine
