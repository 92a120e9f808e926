#include "ulpine/passes/format_policy.h"

#include <tuple>

#include "ulpine/hlo/scanner.h"

namespace ulpine {
namespace {

// How far into `scope` the last whole occurrence of `path` ends. The empty path is at the start.
std::optional<size_t> depth_in_scope(std::string_view scope, std::string_view path) {
  if (path.empty()) return 0;
  const size_t start = fmt::format("/{}/", scope).rfind(fmt::format("/{}/", path));
  return start == std::string::npos ? std::nullopt : std::optional(start + path.size());
}

Op op_in_rule(std::string_view name) {
  if (const std::optional<Op> op = parse_op(name)) return *op;
  throw InvalidInput("'{}' is not an HLO op, such as dot, convolution, reduce or exponential",
                     name);
}

ElementType type_in_rule(std::string_view name) {
  const ElementType type = element_type_named(name);
  if (!type.is_float()) throw InvalidInput("only a float type can be replaced, not {}", type);
  return type;
}

// Any float can stand in for another, f64 too, though arrays cannot be quantized to it.
BlockFormat format_in_rule(std::string_view name) {
  const std::optional<ElementType> type = parse_element_type(name);
  return type && type->is_float() ? BlockFormat{*type} : block_format_named(name);
}

}  // namespace

FormatPolicy::FormatPolicy(const std::vector<FormatRule>& rules) {
  for (const FormatRule& spelling : rules) {
    Rule& rule = rules_.emplace_back(Rule{spelling});
    if (!spelling.op.empty()) rule.op = op_in_rule(spelling.op);
    if (!spelling.type.empty()) rule.type = type_in_rule(spelling.type);
    if (!spelling.format.empty()) rule.format = format_in_rule(spelling.format);
  }
}

FormatPolicy FormatPolicy::parse(std::string_view text) {
  std::vector<FormatRule> rules;
  for (Scanner scanner(text, "policy"); !scanner.at_end(); scanner.expect(";")) {
    rules.push_back({scanner.quoted(), scanner.quoted(), scanner.quoted(), scanner.quoted()});
  }
  return FormatPolicy(rules);
}

std::optional<BlockFormat> FormatPolicy::format_for(std::string_view scope, Op op,
                                                    ElementType type) const {
  if (!type.is_float()) return std::nullopt;
  std::optional<BlockFormat> format;
  std::tuple<size_t, size_t, bool, bool> best;
  for (const Rule& rule : rules_) {
    if (rule.op.value_or(op) != op || rule.type.value_or(type) != type) continue;
    const std::optional<size_t> depth = depth_in_scope(scope, rule.spelling.scope);
    if (!depth) continue;
    const std::tuple rank(*depth, rule.spelling.scope.size(), rule.op.has_value(),
                          rule.type.has_value());
    if (rank < best) continue;
    best = rank;
    format = rule.format;
  }
  return format && !format->scale && format->element == type ? std::nullopt : format;
}

std::string FormatPolicy::text() const {
  std::string text;
  for (const Rule& rule : rules_) {
    const auto& [scope, op, type, format] = rule.spelling;
    text += fmt::format("{} {} {} {};", quote(scope), quote(op), quote(type), quote(format));
  }
  return text;
}

std::string FormatPolicy::description() const {
  std::string text;
  for (const Rule& rule : rules_) {
    if (!text.empty()) text += "; ";
    text += rule.format ? to_string(*rule.format) : "its own types";
    if (rule.type) text += fmt::format(" for {}", *rule.type);
    if (rule.op) text += fmt::format(" for {}", *rule.op);
    if (!rule.spelling.scope.empty()) text += fmt::format(" under {}", rule.spelling.scope);
  }
  return text.empty() ? "its own types" : text;
}

}  // namespace ulpine
