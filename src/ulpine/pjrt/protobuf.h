// Enough of the protocol buffer wire format for the few small messages that PJRT passes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ulpine::pjrt {

// These throw InvalidInput if `message` is damaged.

// Every value of a field of bytes or messages.
std::vector<std::string_view> read_messages(std::string_view message, int field);
// The last such value, or an empty one.
std::string_view read_message(std::string_view message, int field);
// Every value of an integer field, packed or not.
std::vector<int64_t> read_integers(std::string_view message, int field);

// One field, to be joined with others into a message.
std::string integer_field(int field, int64_t value);
std::string message_field(int field, std::string_view bytes);

}  // namespace ulpine::pjrt
