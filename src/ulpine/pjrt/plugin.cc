// The plugin's entry point, with its errors and events.
#include <array>
#include <new>
#include <utility>

#include "ulpine/pjrt/table.h"
#include "ulpine/stablehlo/bytecode.h"
#include "ulpine/support/error.h"

namespace ulpine::pjrt {

struct Event {};

namespace {

template <size_t... Slots>
void mark_unimplemented(Api& api, std::index_sequence<Slots...>) {
  ((api.functions[Slots] =
        [](void*) {
          return new Failure{ErrorCode::unimplemented,
                             fmt::format("ulpine lacks function {} of the PJRT table", Slots)};
        }),
   ...);
}

void add_error_functions(Table table) {
  table[Slot::error_destroy] = destructor<Failure>();
  table[Slot::error_message] = query<Failure>([](Failure& it) { return list_of(it.message); });
  table[Slot::error_code] = query<Failure>([](Failure& it) { return it.code; });
  table[Slot::error_payloads] = no_op();
}

void add_event_functions(Table table) {
  table[Slot::event_destroy] = table[Slot::event_error] = table[Slot::event_await] = no_op();
  table[Slot::event_is_ready] = query<Event>([](Event&) { return true; });
  table[Slot::event_on_ready] =
      function<OnReadyArgs>([](OnReadyArgs& args) { args.callback(nullptr, args.context); });
}

NamedValue version_attribute(std::string_view name) {
  NamedValue value{{sizeof(NamedValue), nullptr}, list_of(name), NamedValue::Kind::integers};
  value.integers = stablehlo::kVersion.data();
  value.count = stablehlo::kVersion.size();
  return value;
}

void add_plugin_functions(Table table) {
  table[Slot::plugin_initialize] = no_op();
  table[Slot::plugin_attributes] = function<PluginAttributesArgs>([](PluginAttributesArgs& args) {
    // The client writes its programs in the version that the plugin names.
    static const std::array attributes = {version_attribute("stablehlo_current_version"),
                                          version_attribute("stablehlo_minimum_version")};
    args.attributes = list_of(attributes);
  });
}

Api make_api() {
  Api api = {.header = {sizeof(Api), layouts_extension(shardings_extension(nullptr))},
             .version_header = {sizeof(Header) + 2 * sizeof(int), nullptr},
             .major_version = 0,
             .minor_version = kMinorVersion};
  mark_unimplemented(api, std::make_index_sequence<kSlotCount>());
  const Table table(api);
  add_error_functions(table);
  add_event_functions(table);
  add_plugin_functions(table);
  add_client_functions(table);
  add_buffer_functions(table);
  add_program_functions(table);
  return api;
}

}  // namespace

Failure* current_failure() {
  try {
    throw;
  } catch (const InvalidInput& error) {
    return new Failure{ErrorCode::invalid_argument, error.what()};
  } catch (const Unsupported& error) {
    return new Failure{ErrorCode::unimplemented, error.what()};
  } catch (const SystemError& error) {
    return new Failure{ErrorCode::resource_exhausted, error.what()};
  } catch (const std::bad_alloc&) {
    return new Failure{ErrorCode::resource_exhausted, "out of memory"};
  } catch (const std::exception& error) {
    return new Failure{ErrorCode::internal, error.what()};
  }
}

Event* ready_event() {
  static Event event;
  return &event;
}

Owned<char> give_away(std::string bytes) {
  auto* owner = new std::string(std::move(bytes));
  return {list_of(*owner), owner, [](void* it) { delete static_cast<std::string*>(it); }};
}

}  // namespace ulpine::pjrt

const ulpine::pjrt::Api* GetPjrtApi() {
  static const ulpine::pjrt::Api api = ulpine::pjrt::make_api();
  return &api;
}
