// PJRT's layouts extension. Every array is row-major; the extension exists because jaxlib would
// otherwise convert each program to HLO to find that out, which takes longer than compiling it.
#include <fmt/ranges.h>

#include "ulpine/pjrt/program.h"
#include "ulpine/pjrt/table.h"

namespace ulpine::pjrt {
namespace {

// The shape of an array stands for its layout.
std::string layout_text(const Shape& shape) {
  const ElementType type = shape.type();
  const std::string packing = type.is_sub_byte() ? fmt::format(":E({})", type.storage_bits()) : "";
  return fmt::format("{{{}{}}}", fmt::join(shape.layout().minor_to_major, ","), packing);
}

CountedList<const Shape*> layouts_of(const Ports& ports) {
  return {ports.layouts.size(), ports.layouts.data()};
}

}  // namespace

const ExtensionHeader* layouts_extension(const ExtensionHeader* next) {
  const Function to_text = query<Shape>([](Shape& it) { return give_away(layout_text(it)); });
  const Function by_default = function<DefaultLayoutArgs>([](DefaultLayoutArgs& args) {
    args.layout = new Shape(requested_shape(args.type, args.dims));
  });
  const Function of_buffer = query<Buffer>([](Buffer& it) { return new Shape(it.shape()); });
  const Function of_results =
      query<ProgramHandle>([](ProgramHandle& it) { return layouts_of(it.program->results()); });
  const Function of_parameters =
      query<ProgramHandle>([](ProgramHandle& it) { return layouts_of(it.program->parameters()); });
  // The default is asked of a client, and then of a topology.
  static const Extension<7> extension = {
      {sizeof(Extension<7>), ExtensionKind::layouts, next},
      {destructor<Shape>(), to_text, by_default, of_buffer, by_default, of_results, of_parameters}};
  return &extension.header;
}

}  // namespace ulpine::pjrt
