// Fills the plugin's table from plain C++ lambdas, and turns their exceptions into PJRT errors.
#pragma once

#include <string>
#include <type_traits>

#include "ulpine/pjrt/abi.h"

namespace ulpine::pjrt {

struct Failure {
  ErrorCode code;
  std::string message;
};

// The exception that is being handled, as an error that the client will destroy.
Failure* current_failure();

// All work is done before the call that asks for it returns, so one event stands for them all.
Event* ready_event();

// Hands `bytes` over to the client.
Owned<char> give_away(std::string bytes);

// Calls a `Body`, which captures nothing, on the function's struct.
template <typename Args, typename Body>
Function function(Body) {
  return [](void* arguments) -> Failure* {
    try {
      Body{}(*static_cast<Args*>(arguments));
      return nullptr;
    } catch (...) {
      return current_failure();
    }
  };
}

// A function whose answer is what `Body` returns for the subject. The type that it returns must be
// the one that the ABI has there.
template <typename Subject, typename Body>
Function query(Body) {
  using Args = Query<Subject, std::invoke_result_t<Body, Subject&>>;
  return function<Args>([](Args& args) { args.answer = Body{}(*args.subject); });
}

template <typename Subject, typename Argument, typename Body>
Function request(Body) {
  using Args = Request<Subject, Argument, std::invoke_result_t<Body, Subject&, Argument>>;
  return function<Args>([](Args& args) { args.answer = Body{}(*args.subject, args.argument); });
}

template <typename Subject, typename Body>
Function command(Body) {
  return function<Command<Subject>>([](Command<Subject>& args) { Body{}(*args.subject); });
}

template <typename Subject>
Function destructor() {
  return function<Command<Subject>>([](Command<Subject>& args) { delete args.subject; });
}

inline Function no_op() {
  return [](void*) -> Failure* { return nullptr; };
}

class Table {
 public:
  explicit Table(Api& api) : api_(api) {}
  Function& operator[](Slot slot) { return api_.functions[static_cast<size_t>(slot)]; }

 private:
  Api& api_;
};

void add_client_functions(Table table);
void add_buffer_functions(Table table);
void add_program_functions(Table table);

// Each puts itself in front of the chain `next`.
const ExtensionHeader* layouts_extension(const ExtensionHeader* next);
const ExtensionHeader* shardings_extension(const ExtensionHeader* next);

}  // namespace ulpine::pjrt
