#include "ulpine/pjrt/protobuf.h"

#include "ulpine/support/error.h"

namespace ulpine::pjrt {
namespace {

enum class Wire : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

std::string_view take_bytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) throw InvalidInput("a protocol buffer ends too soon");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take_bytes(rest, 1)[0]);
    value |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return value;
  }
  throw InvalidInput("a protocol buffer has an integer of over 64 bits");
}

// The encoded value, without its length.
std::string_view take_value(std::string_view& rest, Wire wire) {
  const std::string_view before = rest;
  switch (wire) {
    case Wire::varint: take_varint(rest); return before.substr(0, before.size() - rest.size());
    case Wire::fixed64: return take_bytes(rest, 8);
    case Wire::delimited: return take_bytes(rest, take_varint(rest));
    case Wire::fixed32: return take_bytes(rest, 4);
  }
  throw InvalidInput("a protocol buffer has a field of wire type {}", static_cast<int>(wire));
}

std::string encode_varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string encode_key(int field, Wire wire) {
  return encode_varint(field << 3 | static_cast<int>(wire));
}

}  // namespace

std::vector<std::string_view> read_messages(std::string_view message, int field) {
  std::vector<std::string_view> values;
  while (!message.empty()) {
    const uint64_t key = take_varint(message);
    const std::string_view value = take_value(message, static_cast<Wire>(key & 7));
    if (key >> 3 == static_cast<uint64_t>(field)) values.push_back(value);
  }
  return values;
}

std::string_view read_message(std::string_view message, int field) {
  const std::vector<std::string_view> values = read_messages(message, field);
  return values.empty() ? std::string_view() : values.back();
}

std::vector<int64_t> read_integers(std::string_view message, int field) {
  std::vector<int64_t> values;
  for (std::string_view run : read_messages(message, field)) {
    while (!run.empty()) values.push_back(static_cast<int64_t>(take_varint(run)));
  }
  return values;
}

std::string integer_field(int field, int64_t value) {
  return encode_key(field, Wire::varint) + encode_varint(value);
}

std::string message_field(int field, std::string_view bytes) {
  return (encode_key(field, Wire::delimited) + encode_varint(bytes.size())).append(bytes);
}

}  // namespace ulpine::pjrt
