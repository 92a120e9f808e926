// Functions, regions and control flow. A StableHLO region may use any value around it, but an HLO
// computation sees only its parameters: loops and branches are handed what they capture, and
// constants are made again wherever they are used.
#include "ulpine/stablehlo/import.h"

#include <fmt/ranges.h>

#include <numeric>
#include <set>
#include <unordered_map>

#include "ulpine/hlo/metadata.h"
#include "ulpine/stablehlo/annotator.h"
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

Instruction* tuple_unless_single(Builder& builder, const Instructions& values) {
  return values.size() == 1 ? values[0] : builder.tuple(values);
}

std::vector<ValueId> values_from(ValueId first, size_t count) {
  std::vector<ValueId> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

std::vector<ValueId> arguments_of(const Region& region) {
  return values_from(region.first_value, region.argument_count);
}

// Writes what the ports say into the module, as HLO text would have it.
void annotate_parameters(Imported& imported) {
  std::vector<std::string> aliases, donors;
  for (size_t i = 0; i < imported.parameters.size(); ++i) {
    const Port& port = imported.parameters[i];
    imported.module->entry->parameters()[i]->annotations = port.annotations;
    if (port.reused_by) {
      const std::string path = imported.results.size() == 1 ? "" : std::to_string(*port.reused_by);
      aliases.push_back(fmt::format("{{{}}}: ({}, {{}}, may-alias)", path, i));
    } else if (port.donated) {
      donors.push_back(fmt::format("({}, {{}})", i));
    }
  }
  const auto set = [&](std::string_view name, const std::vector<std::string>& entries) {
    if (entries.empty()) return;
    imported.module->annotations.set(name, fmt::format("{{ {} }}", fmt::join(entries, ", ")));
  };
  set("input_output_alias", aliases);
  set("buffer_donor", donors);
}

class Importer {
 public:
  explicit Importer(const Bytecode& bytecode)
      : bytecode_(bytecode), constants_(bytecode.value_types.size()) {}

  Imported import() {
    const Operation& top = entry_at(bytecode_.top.operations, 0);
    for (const Operation& op : entry_at(top.regions, 0).operations) {
      if (op.name == "func") functions_[FunctionProperties(op).name()].op = &op;
      if (op.name == "mesh") annotator_.add_mesh(op);
    }
    module_->name = name_of_module(top);
    annotator_.annotate(top.extras, module_->annotations);
    module_->entry = function("main");
    const FunctionProperties main(*functions_["main"].op);
    const Region& body = functions_["main"].op->regions[0];
    Imported result = {
        .parameters = make_ports(declared_shapes(arguments_of(body)), main.parameter_attributes()),
        .results =
            make_ports(declared_shapes(body.operations.back().operands), main.result_attributes())};
    result.module = std::move(module_);
    annotate_parameters(result);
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
    Instruction origin;  // Holds the location and name of the operation that is being translated.
  };

  std::string name_of_module(const Operation& top) const {
    if (top.encoded_properties.empty()) return "main";
    const auto [name, has_name] = Cursor(top.encoded_properties).flagged();
    return has_name ? std::string(Attribute(bytecode_.tables, name).string()) : "main";
  }

  std::vector<Shape> declared_shapes(const std::vector<ValueId>& values) const {
    std::vector<Shape> shapes;
    for (const ValueId value : values) shapes.push_back(bytecode_.shape_of(value));
    return shapes;
  }

  std::vector<Port> make_ports(const std::vector<Shape>& shapes,
                               const Attribute& dictionaries) const {
    const std::vector<Attribute> attributes = dictionaries.elements();
    std::vector<Port> ports(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
      ports[i].shape = shapes[i];
      if (i >= attributes.size()) continue;
      const Attribute& given = attributes[i];
      if (const auto kind = given.find("mhlo.memory_kind")) ports[i].memory_kind = kind->string();
      if (const auto result = given.find("tf.aliasing_output"))
        ports[i].reused_by = result->integer();
      ports[i].donated = ports[i].reused_by || given.find("jax.buffer_donor");
      annotator_.annotate(given, ports[i].annotations);
    }
    return ports;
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
    return closed_region(region, name, declared_shapes(arguments_of(region)));
  }

  Computation* closed_region(const Region& region, std::string_view name,
                             const std::vector<Shape>& shapes) {
    Body body(module_->add_computation(std::string(name)));
    for (size_t i = 0; i < region.argument_count; ++i) {
      body.values[region.first_value + i] = body.builder.parameter(entry_at(shapes, i));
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
      set_op_name(body.origin, op.location.op_name());
      const Instructions results =
          op.dialect == "vhlo" ? translate_results(body, op) : translate_foreign(body, op);
      for (size_t i = 0; i < op.result_count; ++i) {
        body.values[op.first_result + i] = entry_at(results, i);
      }
    }
    throw InvalidInput("a function or region does not end in a return");
  }

  Instructions translate_results(Body& body, const Operation& op) {
    Instruction* result = translate(body, op);
    annotator_.annotate(op.extras, result->annotations);
    // The state of a loop is a tuple even if it has one value.
    if (op.result_count == 1 && op.name != "while") return {result};
    Instructions results;
    for (size_t i = 0; i < op.result_count; ++i) {
      results.push_back(body.builder.get_tuple_element(result, i));
    }
    return results;
  }

  // Shardy's ops, and the casts between its types and VHLO's.
  Instructions translate_foreign(Body& body, const Operation& op) {
    Instructions operands = look_up(body, op.operands);
    if (op.name == "unrealized_conversion_cast") return operands;
    if (op.dialect != "sdy")
      throw Unsupported("the op {}.{} is not supported", op.dialect, op.name);
    if (op.name != "manual_computation") {
      return {annotator_.translate_constraint(body.builder, op, entry_at(operands, 0))};
    }
    return annotator_.translate_manual(body.builder, op, operands, [&](const auto& shapes) {
      return closed_region(entry_at(op.regions, 0), "shard_map", shapes);
    });
  }

  Instruction* translate(Body& body, const Operation& op) {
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
    return Shape::tuple(declared_shapes(values_from(op.first_result, op.result_count)));
  }

  Location location_of(const Operation& op) {
    const SourcePosition position = op.location.position();
    if (position.line == 0) return {};
    std::shared_ptr<const std::string>& file = files_[position.file];
    if (file == nullptr) file = std::make_shared<const std::string>(position.file);
    return {file, position.line, position.column + 1};
  }

  const Bytecode& bytecode_;
  Annotator annotator_;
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
