#include "ulpine/types/extended.h"

#include <deque>
#include <limits>
#include <mutex>

#include "ulpine/support/error.h"

namespace ulpine {
namespace {

constexpr int64_t kMaxExtendedBits = int64_t{4096} * 8;

// Entries never move or change, so references to them outlive the lock.
struct ExtendedRegistry {
  std::mutex mutex;
  std::deque<ExtendedRules> entries = {{"key<fry>", U32, {2}}, {"key<rbg>", U32, {4}}};
};

ExtendedRegistry& extended_registry() {
  static auto& registry = *new ExtendedRegistry;
  return registry;
}

bool is_identifier(std::string_view text) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  const auto is_letter = [&](char c) { return kLetters.find(c) != std::string_view::npos; };
  return !text.empty() && is_letter(text[0]) &&
         std::ranges::all_of(text, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

void check_extended_name(std::string_view name) {
  const size_t open = name.find('<');
  const bool has_sound_end =
      open == std::string_view::npos ||
      (name.ends_with('>') && is_identifier(name.substr(open + 1, name.size() - open - 2)));
  if (!is_identifier(name.substr(0, open)) || !has_sound_end) {
    throw InvalidInput("'{}' cannot name a type: names look like rgb and key<fry>", name);
  }
  if (const auto taken = parse_element_type(name); taken && !taken->is_extended()) {
    throw InvalidInput("'{}' already names a type", name);
  }
}

int64_t extended_element_bytes(const ExtendedRules& rules) {
  if (!rules.physical.is_array() || rules.physical.is_extended()) {
    throw InvalidInput("{} must be made of an ordinary type, not {}", rules.name, rules.physical);
  }
  int64_t bits = rules.physical.storage_bits();
  for (const int64_t size : rules.trailing) {
    bits = std::min(bits * std::clamp<int64_t>(size, 0, kMaxExtendedBits), 2 * kMaxExtendedBits);
  }
  if (bits == 0 || bits % 8 != 0 || bits > kMaxExtendedBits) {
    throw InvalidInput("an element of {} must be 1 to {} whole bytes", rules.name,
                       kMaxExtendedBits / 8);
  }
  return bits / 8;
}

ElementType numbered_extended_type(int64_t number, const ExtendedRules& rules) {
  return {.kind = TypeKind::extended,
          .extended_number = static_cast<uint16_t>(number),
          .extended_bytes = static_cast<uint16_t>(extended_element_bytes(rules))};
}

}  // namespace

ElementType register_extended_type(const ExtendedRules& rules) {
  check_extended_name(rules.name);
  ElementType type = numbered_extended_type(0, rules);
  auto& [mutex, entries] = extended_registry();
  const std::scoped_lock lock(mutex);
  const auto number =
      std::ranges::find(entries, rules.name, &ExtendedRules::name) - entries.begin();
  if (number > std::numeric_limits<uint16_t>::max()) {
    throw Unsupported("cannot register more than {} extended types", number);
  }
  if (number == std::ssize(entries)) entries.push_back(rules);
  if (entries[number] != rules) {
    throw InvalidInput("'{}' is already registered with other rules", rules.name);
  }
  type.extended_number = static_cast<uint16_t>(number);
  return type;
}

std::optional<ElementType> find_extended_type(std::string_view name) {
  auto& [mutex, entries] = extended_registry();
  const std::scoped_lock lock(mutex);
  const auto found = std::ranges::find(entries, name, &ExtendedRules::name);
  if (found == entries.end()) return std::nullopt;
  return numbered_extended_type(found - entries.begin(), *found);
}

const ExtendedRules& rules_of(ElementType extended) {
  if (!extended.is_extended()) throw InvalidInput("{} is not an extended type", extended);
  auto& [mutex, entries] = extended_registry();
  const std::scoped_lock lock(mutex);
  return entries.at(extended.extended_number);
}

void refuse_extended(ElementType type, std::string_view action) {
  if (!type.is_extended()) return;
  throw InvalidInput("cannot {} the extended type {}: use its physical array", action, type);
}

}  // namespace ulpine
