#include "cli/inputs.h"

#include <cmath>
#include <optional>
#include <random>

#include "ulpine/array/npy.h"
#include "ulpine/array/safetensors.h"
#include "ulpine/types/codes.h"

namespace ulpine::cli {
namespace {

constexpr std::string_view kTensorMark = ".safetensors:";

// Floats are standard normal. Integers are small, since wide ones tend to be indices or counts.
Literal random_array(const Shape& shape, std::mt19937_64& engine) {
  Literal array(shape.with_dims(shape.dims()));
  const ElementType type = shape.type().component();
  const uint64_t mask = low_bits(type.bits <= 8 ? type.bits : 7);
  std::normal_distribution<double> normal;
  const auto random_float = [&] {
    const double value = normal(engine);
    return encode_double(type, type.is_signed ? value : std::abs(value), {.saturate = true});
  };
  const int64_t codes = array.size() * (shape.type().is_complex() ? 2 : 1);
  for (int64_t i = 0; i < codes; ++i) {
    array.set_code(i, type.is_float() ? random_float() : engine() & mask);
  }
  return array;
}

// An array that the program takes: a parameter, or a leaf of one.
struct Slot {
  std::string name;
  Shape shape;
  std::optional<Literal> value;

  void fill(Literal array, std::string_view source) {
    if (array.shape() != shape) {
      throw InvalidInput("{} holds {}, but parameter {} is {}", source, array.shape(), name, shape);
    }
    value = std::move(array);
  }
};

std::vector<Slot> slots_of(const Computation& entry) {
  std::vector<Slot> slots;
  for (const Instruction* parameter : entry.parameters()) {
    int64_t leaf = 0;
    for (const Shape& shape : parameter->shape.leaves()) {
      const std::string suffix = parameter->shape.is_tuple() ? fmt::format("[{}]", leaf++) : "";
      if (shape.is_array()) slots.push_back({parameter->name + suffix, shape});
    }
  }
  return slots;
}

// "x.1" gives "x": XLA numbers the names that it is given.
std::string without_number(const std::string& name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string::npos && name[last] == '.' ? name.substr(0, last) : name;
}

void fill_by_name(std::vector<Slot>& slots, const std::string& path) {
  const SafetensorsReader file(path);
  for (size_t position = 0; position < slots.size(); ++position) {
    Slot& slot = slots[position];
    for (const std::string& name :
         {slot.name, without_number(slot.name), std::to_string(position)}) {
      if (slot.value || !file.shapes().contains(name)) continue;
      slot.fill(file.read(name), fmt::format("{}:{}", path, name));
    }
  }
}

Literal read_source(const std::string& source, const Shape& shape, std::mt19937_64& engine) {
  if (source == "random") return random_array(shape, engine);
  const size_t mark = source.find(kTensorMark);
  if (mark == std::string::npos) return read_npy(source, shape.type());
  const size_t name = mark + kTensorMark.size();
  return SafetensorsReader(source.substr(0, name - 1)).read(source.substr(name));
}

void fill_slots(std::vector<Slot>& slots, const std::vector<std::string>& sources, uint64_t seed) {
  std::mt19937_64 engine(seed);
  auto next = slots.begin();
  const auto advance = [&] {
    while (next != slots.end() && next->value) ++next;
    return next != slots.end();
  };
  for (const std::string& source : sources) {
    if (source.ends_with(".safetensors")) {
      fill_by_name(slots, source);
    } else if (advance()) {
      next->fill(read_source(source, next->shape, engine), source);
    } else {
      throw InvalidInput("no parameter is left for {}: the program takes {}", source, slots.size());
    }
  }
  if (advance()) {
    throw InvalidInput("no input gives parameter {}, which is {}. Name a file for it, or 'random'",
                       next->name, next->shape);
  }
}

}  // namespace

std::vector<Literal> gather_arguments(const Computation& entry,
                                      const std::vector<std::string>& sources, uint64_t seed) {
  std::vector<Slot> slots = slots_of(entry);
  fill_slots(slots, sources.empty() ? std::vector<std::string>(slots.size(), "random") : sources,
             seed);
  std::vector<Literal> arguments;
  auto next = slots.begin();
  for (const Instruction* parameter : entry.parameters()) {
    std::vector<Literal> leaves;
    for (const Shape& shape : parameter->shape.leaves()) {
      leaves.push_back(shape.is_array() ? *(next++)->value : Literal(shape));
    }
    arguments.push_back(Literal::from_leaves(parameter->shape, leaves));
  }
  return arguments;
}

}  // namespace ulpine::cli
