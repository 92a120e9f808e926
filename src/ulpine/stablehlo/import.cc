// Functions, regions and control flow. A StableHLO region may use any value around it, but an HLO
// computation sees only its parameters: loops and branches are handed what they capture, and
// constants are made again wherever they are used.
#include "ulpine/stablehlo/import.h"

#include <fmt/ranges.h>

#include <set>
#include <unordered_map>

#include "ulpine/stablehlo/ops.h"

namespace ulpine::stablehlo {
namespace {

constexpr int kMaxCallDepth = 500;

struct FunctionProperties {
  explicit FunctionProperties(const Operation& op) : all(op.properties<4>()) {}
  const Attribute& parameter_attributes() const { return all[0]; }
  const Attribute& result_attributes() const { return all[2]; }
  std::string_view name() const { return all[3].string(); }

  std::array<Attribute, 4> all;
};

// Keeps what a partitioner needs, in the spelling of HLO text.
void copy_annotations(const std::optional<Attribute>& dictionary, Annotations& annotations) {
  if (!dictionary) return;
  for (const auto& [name, value] : dictionary->entries()) {
    if (name == "mhlo.sharding") annotations.set("sharding", std::string(value.string()));
    if (name != "mhlo.frontend_attributes") continue;
    std::vector<std::string> entries;
    for (const auto& [key, text] : value.entries()) {
      entries.push_back(fmt::format("{}={}", key, text.text()));
    }
    annotations.set("frontend_attributes", fmt::format("{{{}}}", fmt::join(entries, ",")));
  }
}

std::vector<Port> make_ports(const std::vector<Shape>& shapes, const Attribute& dictionaries) {
  const std::vector<Attribute> attributes = dictionaries.elements();
  std::vector<Port> ports;
  for (size_t i = 0; i < shapes.size(); ++i) {
    Port& port = ports.emplace_back(Port{.shape = shapes[i]});
    if (i >= attributes.size()) continue;
    if (const auto kind = attributes[i].find("mhlo.memory_kind")) port.memory_kind = kind->string();
    port.donated =
        attributes[i].find("tf.aliasing_output") || attributes[i].find("jax.buffer_donor");
    copy_annotations(attributes[i], port.annotations);
  }
  return ports;
}

std::vector<Shape> shapes_of(const Instructions& values) {
  std::vector<Shape> shapes;
  for (const Instruction* value : values) shapes.push_back(value->shape);
  return shapes;
}

Instruction* tuple_unless_single(Builder& builder, const Instructions& values) {
  return values.size() == 1 ? values[0] : builder.tuple(values);
}

std::vector<ValueId> arguments_of(const Region& region) {
  std::vector<ValueId> arguments(region.argument_count);
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = region.first_value + i;
  return arguments;
}

class Importer {
 public:
  explicit Importer(const Bytecode& bytecode)
      : bytecode_(bytecode), constants_(bytecode.value_types.size()) {}

  Imported import() {
    const Operation& top = entry_at(bytecode_.top.operations, 0);
    for (const Operation& op : entry_at(top.regions, 0).operations) {
      if (op.name == "func") functions_[FunctionProperties(op).name()].op = &op;
    }
    module_->name = name_of_module(top);
    copy_annotations(top.extras, module_->annotations);
    module_->entry = function("main");
    const FunctionProperties main(*functions_["main"].op);
    Imported result = {
        .parameters =
            make_ports(shapes_of(module_->entry->parameters()), main.parameter_attributes()),
        .results = make_ports(result_shapes(*functions_["main"].op), main.result_attributes())};
    describe_parameters(result.parameters);
    result.module = std::move(module_);
    return result;
  }

 private:
  struct Function {
    const Operation* op = nullptr;
    Computation* computation = nullptr;
  };

  // One computation in the making, and the values that it has.
  struct Body {
    explicit Body(Computation* computation) : builder(*computation) {}

    Computation* finish(Instruction* root) {
      builder.computation().root = root;
      return &builder.computation();
    }

    Builder builder;
    std::unordered_map<ValueId, Instruction*> values;
    Instruction origin;  // Holds the location of the operation that is being translated.
  };

  std::string name_of_module(const Operation& top) const {
    if (top.encoded_properties.empty()) return "main";
    const auto [name, has_name] = Cursor(top.encoded_properties).flagged();
    return has_name ? std::string(Attribute(bytecode_.tables, name).string()) : "main";
  }

  std::vector<Shape> result_shapes(const Operation& function) const {
    std::vector<Shape> shapes;
    for (const ValueId value : function.regions[0].operations.back().operands) {
      shapes.push_back(bytecode_.shape_of(value));
    }
    return shapes;
  }

  void describe_parameters(const std::vector<Port>& ports) {
    std::vector<std::string> donors;
    for (size_t i = 0; i < ports.size(); ++i) {
      module_->entry->parameters()[i]->annotations = ports[i].annotations;
      if (ports[i].donated) donors.push_back(fmt::format("({}, {{}})", i));
    }
    if (donors.empty()) return;
    module_->annotations.set("buffer_donor", fmt::format("{{ {} }}", fmt::join(donors, ", ")));
  }

  Computation* function(std::string_view name) {
    const auto found = functions_.find(name);
    if (found == functions_.end()) throw InvalidInput("there is no function @{}", name);
    Function& function = found->second;
    if (function.computation != nullptr) return function.computation;
    if (++call_depth_ > kMaxCallDepth) {
      throw Unsupported("@{} is recursive, or calls nest over {} deep", name, kMaxCallDepth);
    }
    function.computation = closed_region(entry_at(function.op->regions, 0), name);
    --call_depth_;
    return function.computation;
  }

  // A region that captures only constants, with a parameter for each argument.
  Computation* closed_region(const Region& region, std::string_view name) {
    Body body(module_->add_computation(std::string(name)));
    for (const ValueId argument : arguments_of(region)) {
      body.values[argument] = body.builder.parameter(bytecode_.shape_of(argument));
    }
    return body.finish(tuple_unless_single(body.builder, translate_region(body, region)));
  }

  // Gives `body` one parameter: a tuple of `values`.
  void receive_tuple(Body& body, const Shape& shape, const std::vector<ValueId>& values) {
    Instruction* tuple = body.builder.parameter(shape);
    for (size_t i = 0; i < values.size(); ++i) {
      body.values[values[i]] = body.builder.get_tuple_element(tuple, i);
    }
  }

  // Adds the values from before `boundary` that `region` uses, other than constants.
  void find_captures(const Region& region, ValueId boundary, std::set<ValueId>& captures) const {
    for (const Operation& op : region.operations) {
      for (const ValueId operand : op.operands) {
        if (operand < boundary && constants_[operand] == nullptr) captures.insert(operand);
      }
      for (const Region& inner : op.regions) find_captures(inner, boundary, captures);
    }
  }

  std::vector<ValueId> captures_of(std::span<const Region> regions) const {
    std::set<ValueId> captures;
    for (const Region& region : regions) find_captures(region, regions[0].first_value, captures);
    return {captures.begin(), captures.end()};
  }

  Instructions look_up(Body& body, const std::vector<ValueId>& values) {
    Instructions result;
    result.reserve(values.size());
    for (const ValueId value : values) {
      Instruction*& known = body.values[value];
      if (known == nullptr && constants_[value] != nullptr) {
        known = translate_op({body.builder, *constants_[value], bytecode_.shape_of(value)});
      }
      if (known == nullptr) {
        throw Unsupported("a value is used before it is made, or by a reducer or a comparator");
      }
      result.push_back(known);
    }
    return result;
  }

  // Returns what the region returns.
  Instructions translate_region(Body& body, const Region& region) {
    body.builder.set_origin(&body.origin);
    for (const Operation& op : region.operations) {
      if (&op == &region.operations.back() && op.name == "return")
        return look_up(body, op.operands);
      if (op.name == "constant" && op.result_count == 1) {
        constants_[op.first_result] = &op;
        continue;
      }
      body.origin.location = location_of(op);
      Instruction* result = translate(body, op);
      copy_annotations(op.extras, result->annotations);
      // The result of a loop is a tuple even if it has one value.
      const bool is_single = op.result_count == 1 && op.name != "while";
      for (size_t i = 0; i < op.result_count; ++i) {
        body.values[op.first_result + i] =
            is_single ? result : body.builder.get_tuple_element(result, i);
      }
    }
    throw InvalidInput("a function or region does not end in a return");
  }

  Instruction* translate(Body& body, const Operation& op) {
    if (op.dialect != "vhlo") {
      throw Unsupported(body.origin.location, "the op {}.{} is not supported", op.dialect, op.name);
    }
    if (op.name == "while") return translate_while(body, op);
    Translation it = {body.builder, op, result_shape(op), look_up(body, op.operands)};
    if (op.name == "if" || op.name == "case") return translate_branches(body, it);
    if (op.name == "call") return call(it, op.property());
    if (op.name == "composite") {
      Instruction* native = translate_known_composite(it);
      return native != nullptr ? native : call(it, op.properties<2>()[1]);
    }
    if (op.name == "custom_call") {
      for (const Attribute& name : op.properties<4>()[3].elements()) {
        it.called.push_back(function(name.string()));
      }
    }
    for (const Region& region : op.regions) it.called.push_back(closed_region(region, op.name));
    return translate_op(it);
  }

  Instruction* call(Translation& it, const Attribute& callee) {
    it.called = {function(callee.string())};
    return it.as(Op::call);
  }

  // What the loop captures rides along in its state, after the values that it changes.
  Instruction* translate_while(Body& outer, const Operation& op) {
    const Region &test = entry_at(op.regions, 0), &step = entry_at(op.regions, 1);
    const std::vector<ValueId> captures = captures_of(op.regions);
    Instruction* state = outer.builder.tuple(look_up(outer, joined(op.operands, captures)));

    Body condition(module_->add_computation("condition"));
    receive_tuple(condition, state->shape, joined(arguments_of(test), captures));
    Computation* tested = condition.finish(entry_at(translate_region(condition, test), 0));

    Body body(module_->add_computation("body"));
    receive_tuple(body, state->shape, joined(arguments_of(step), captures));
    const Instructions next = translate_region(body, step);
    Computation* stepped = body.finish(body.builder.tuple(joined(next, look_up(body, captures))));
    return outer.builder.add(Op::while_, state->shape, {state}, {}, {tested, stepped});
  }

  Instruction* translate_branches(Body& outer, Translation& it) {
    for (const Region& region : it.op.regions) {
      const std::vector<ValueId> captures = captures_of({&region, 1});
      it.operands.push_back(outer.builder.tuple(look_up(outer, captures)));
      Body branch(module_->add_computation("branch"));
      receive_tuple(branch, it.operands.back()->shape, captures);
      it.called.push_back(
          branch.finish(tuple_unless_single(branch.builder, translate_region(branch, region))));
    }
    return it.as(Op::conditional);
  }

  Shape result_shape(const Operation& op) const {
    if (op.result_count == 1) return bytecode_.shape_of(op.first_result);
    std::vector<Shape> shapes;
    for (size_t i = 0; i < op.result_count; ++i) {
      shapes.push_back(bytecode_.shape_of(op.first_result + i));
    }
    return Shape::tuple(std::move(shapes));
  }

  Location location_of(const Operation& op) {
    const SourcePosition position = op.location.position();
    if (position.line == 0) return {};
    std::shared_ptr<const std::string>& file = files_[position.file];
    if (file == nullptr) file = std::make_shared<const std::string>(position.file);
    return {file, position.line, position.column + 1};
  }

  const Bytecode& bytecode_;
  std::unique_ptr<Module> module_ = std::make_unique<Module>();
  std::unordered_map<std::string_view, Function> functions_;
  std::vector<const Operation*> constants_;  // By value; null for the other values.
  std::unordered_map<std::string_view, std::shared_ptr<const std::string>> files_;
  int call_depth_ = 0;
};

}  // namespace

Imported import_bytecode(std::string_view bytes) {
  return Importer(*read_bytecode(bytes)).import();
}

}  // namespace ulpine::stablehlo
