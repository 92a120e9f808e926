#include "ulpine/passes/target.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <span>
#include <sstream>

#include "ulpine/passes/target_tables.h"
#include "ulpine/support/error.h"

namespace ulpine {
namespace {

constexpr Op kEveryOp[] = {
#define ULPINE_LIST(op, name, arity, kind) Op::op,
    ULPINE_OPS(ULPINE_LIST)
#undef ULPINE_LIST
};

constexpr std::pair<std::string_view, OpKind> kOpGroups[] = {{"elementwise", OpKind::elementwise},
                                                             {"function", OpKind::function},
                                                             {"movement", OpKind::movement},
                                                             {"accumulate", OpKind::accumulate},
                                                             {"collective", OpKind::collective}};

const TargetTable* find_builtin_table(std::string_view name) {
  const auto tables = builtin_target_tables();
  const auto it = std::ranges::find(tables, name, &TargetTable::name);
  return it == tables.end() ? nullptr : &*it;
}

std::string list_builtin_targets() {
  std::string list;
  for (const std::string_view name : builtin_target_names()) {
    list += fmt::format("{}{}", list.empty() ? "" : ", ", name);
  }
  return list;
}

// The words of a line, as views into it. A colon is a word even with no space around it.
std::vector<std::string_view> split_table_line(std::string_view line) {
  std::vector<std::string_view> words;
  line = line.substr(0, line.find('#'));
  for (size_t start = 0; (start = line.find_first_not_of(" \t\r", start)) != line.npos;) {
    const size_t end = std::min(line.find_first_of(" \t\r:", start), line.size());
    words.push_back(line.substr(start, std::max(end, start + 1) - start));
    start += words.back().size();
  }
  return words;
}

}  // namespace

// Adds the rules in a text to a target.
class TargetParser {
 public:
  TargetParser(Target& target, std::string_view file_name)
      : target_(target), file_(std::make_shared<const std::string>(file_name)) {}

  void parse(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    for (line_number_ = 1; !text.empty(); ++line_number_) {
      line_ = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line_.size() + 1, text.size()));
      if (const auto words = split_table_line(line_); !words.empty()) parse_line(words);
    }
  }

 private:
  using Words = std::span<const std::string_view>;

  Location at(std::string_view word) const {
    return {file_, line_number_, static_cast<int>(word.data() - line_.data()) + 1};
  }

  void parse_line(Words words) {
    if (words[0] != "name" && words[0] != "like") return parse_rule(words);
    if (words.size() != 2) throw InvalidInput(at(words[0]), "'{}' takes one name", words[0]);
    if (words[0] == "name") {
      target_.name_ = words[1];
      return;
    }
    const TargetTable* table = find_builtin_table(words[1]);
    if (!table) {
      throw InvalidInput(at(words[1]), "unknown target '{}'; the built-in ones are {}", words[1],
                         list_builtin_targets());
    }
    const std::string name = target_.name_;
    TargetParser(target_, table->name).parse(table->text);
    target_.name_ = name;
  }

  // [assumed] SUPPORT OPS : TYPES, or for convert alone, TYPES -> TYPES after the colon.
  void parse_rule(Words words) {
    Target::Rule rule;
    rule.verdict.assumed = words[0] == "assumed" && words.size() > 1;
    if (rule.verdict.assumed) words = words.subspan(1);
    rule.verdict.support = parse_support(words[0]);

    const auto colon = std::ranges::find(words, ":");
    if (colon == words.end() || colon == words.begin() + 1) {
      throw InvalidInput(at(words[0]), "expected '{} OPS : TYPES'", words[0]);
    }
    const Words ops(words.begin() + 1, colon);
    const auto arrow = std::find(colon, words.end(), "->");
    if (arrow == words.end()) {
      rule.types = parse_types({colon, words.end()});
    } else if (ops.size() == 1 && ops[0] == "convert") {
      rule.sources = parse_types({colon, arrow});
      rule.types = parse_types({arrow, words.end()});
    } else {
      throw InvalidInput(at(*arrow), "'->' belongs in a rule for convert alone");
    }
    for (const std::string_view op : ops) add_rule(op, rule);
  }

  Support parse_support(std::string_view word) const {
    for (const Support support : {Support::native, Support::widened, Support::refused}) {
      if (word == to_string(support)) return support;
    }
    throw InvalidInput(at(word), "expected native, widened, refused, name or like, but found '{}'",
                       word);
  }

  // The first word is the separator that the types follow.
  Target::TypeSet parse_types(Words words) const {
    if (words.size() == 1) throw InvalidInput(at(words[0]), "expected types after '{}'", words[0]);
    Target::TypeSet types;
    for (const std::string_view word : words.subspan(1)) {
      if (word == "all") {
        types.all = true;
      } else if (word == "narrow" || word == "narrow-float" || word == "narrow-integer") {
        types.narrow_floats |= word != "narrow-integer";
        types.narrow_integers |= word != "narrow-float";
      } else if (const auto type = parse_element_type(word); type && type->is_array()) {
        types.listed.push_back(*type);
      } else {
        throw InvalidInput(at(word), "unknown element type '{}'", word);
      }
    }
    return types;
  }

  void add_rule(std::string_view word, Target::Rule rule) {
    if (word.size() > 2 && word[word.size() - 2] == '.' && word.back() >= '0' &&
        word.back() <= '9') {
      rule.position = word.back() - '0';
      word.remove_suffix(2);
    }
    for (const Op op : parse_ops(word)) target_.rules_[static_cast<size_t>(op)].push_back(rule);
  }

  std::vector<Op> parse_ops(std::string_view word) const {
    if (const std::optional<Op> op = parse_op(word)) return {*op};
    std::vector<Op> ops(std::begin(kEveryOp), std::end(kEveryOp));
    if (word == "all") return ops;
    for (const auto& group : kOpGroups) {
      if (word != group.first) continue;
      std::erase_if(ops, [&](Op op) { return kind_of(op) != group.second; });
      return ops;
    }
    throw InvalidInput(at(word), "unknown op '{}'", word);
  }

  Target& target_;
  std::shared_ptr<const std::string> file_;
  std::string_view line_;
  int line_number_ = 0;
};

std::string_view to_string(Support support) {
  constexpr std::string_view kNames[] = {"native", "widened", "refused"};
  return kNames[static_cast<size_t>(support)];
}

bool Target::TypeSet::contains(ElementType type) const {
  const bool in_group = type.is_float() ? narrow_floats : narrow_integers;
  return all || (in_group && compute_type(type) != type) || std::ranges::count(listed, type) > 0;
}

Target Target::parse(std::string_view table, std::string_view file_name) {
  Target target;
  target.name_ = file_name;
  target.rules_.resize(std::size(kEveryOp));
  TargetParser(target, "<base rules>").parse(base_target_rules());
  TargetParser(target, file_name).parse(table);
  return target;
}

Verdict Target::lookup(Op op, ElementType type, int64_t position) const {
  Verdict verdict;
  for (const Rule& rule : rules_[static_cast<size_t>(op)]) {
    if (!rule.sources && rule.position.value_or(position) == position &&
        rule.types.contains(type)) {
      verdict = rule.verdict;
    }
  }
  return verdict;
}

Verdict Target::lookup_convert(ElementType from, ElementType to) const {
  Verdict verdict;
  for (const Rule& rule : rules_[static_cast<size_t>(Op::convert)]) {
    if (rule.sources ? rule.sources->contains(from) && rule.types.contains(to)
                     : rule.types.contains(from) || rule.types.contains(to)) {
      verdict = rule.verdict;
    }
  }
  return verdict;
}

std::vector<std::string_view> builtin_target_names() {
  std::vector<std::string_view> names;
  for (const TargetTable& table : builtin_target_tables()) names.push_back(table.name);
  return names;
}

const Target& builtin_target(std::string_view name) {
  const TargetTable* table = find_builtin_table(name);
  if (!table) {
    throw InvalidInput("unknown target '{}'; the built-in ones are {}", name,
                       list_builtin_targets());
  }
  static std::mutex mutex;
  static std::map<std::string_view, Target> parsed;
  const std::lock_guard lock(mutex);
  if (!parsed.contains(name)) parsed.emplace(table->name, Target::parse(table->text, table->name));
  return parsed.at(name);
}

Target load_target(const std::string& name_or_path) {
  if (find_builtin_table(name_or_path)) return builtin_target(name_or_path);
  std::ifstream file(name_or_path);
  if (!file || std::filesystem::is_directory(name_or_path)) {
    throw InvalidInput("'{}' is neither a readable file nor a built-in target ({})", name_or_path,
                       list_builtin_targets());
  }
  std::ostringstream table;
  table << file.rdbuf();
  return Target::parse(table.str(), name_or_path);
}

}  // namespace ulpine
