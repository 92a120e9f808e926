// PJRT's layouts extension. Every array is row-major; the extension exists because jaxlib would
// otherwise convert each program to HLO to find that out, which takes longer than compiling it.
#include <fmt/ranges.h>

#include "ulpine/pjrt/program.h"
#include "ulpine/pjrt/table.h"

namespace ulpine::pjrt {
namespace {

Layout* new_row_major(int64_t rank) { return new Layout(Layout::row_major(rank)); }

CountedList<const Layout*> layouts_of(const Ports& ports) {
  return {ports.layouts.size(), ports.layouts.data()};
}

}  // namespace

const ExtensionHeader* layouts_extension(const ExtensionHeader* next) {
  const Function to_text = query<Layout>([](Layout& it) {
    return give_away(fmt::format("{{{}}}", fmt::join(it.minor_to_major, ",")));
  });
  const Function by_default = function<DefaultLayoutArgs>(
      [](DefaultLayoutArgs& args) { args.layout = new_row_major(args.dims.size); });
  const Function of_buffer =
      query<Buffer>([](Buffer& it) { return new_row_major(it.shape().rank()); });
  const Function of_results =
      query<ProgramHandle>([](ProgramHandle& it) { return layouts_of(it.program->results()); });
  const Function of_parameters =
      query<ProgramHandle>([](ProgramHandle& it) { return layouts_of(it.program->parameters()); });
  // The default is asked of a client, and then of a topology.
  static const Extension<7> extension = {{sizeof(Extension<7>), ExtensionKind::layouts, next},
                                         {destructor<Layout>(), to_text, by_default, of_buffer,
                                          by_default, of_results, of_parameters}};
  return &extension.header;
}

}  // namespace ulpine::pjrt
