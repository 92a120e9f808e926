// Files that show what the compiler did.
#pragma once

#include <string>
#include <string_view>

namespace ulpine {

// Writes a file in `folder`, which is ULPINE_DUMP_DIR, making that if need be. Throws SystemError.
void write_dump(const std::string& folder, const std::string& name, std::string_view contents);

}  // namespace ulpine
