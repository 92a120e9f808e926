#include "ulpine/schedule/emitter.h"

#include <numeric>
#include <utility>

namespace ulpine {

using kernel::Value;

void Emitter::loop(int64_t count, const std::function<void(Index)>& body) {
  builder.loop(count, [&](Value counter) { body(atoms.variable(counter, {0, count - 1})); });
}

void Emitter::loop(Value first, Value last, int64_t count, const std::function<void(Index)>& body) {
  builder.loop(first, last, [&](Value counter) { body(atoms.variable(counter, {0, count - 1})); });
}

void Emitter::loop(const Dims& sizes, const std::function<void(const Position&)>& body) {
  Position position;
  const std::function<void()> descend = [&] {
    if (position.size() == sizes.size()) return body(position);
    loop(sizes[position.size()], [&](Index counter) {
      position.push_back(std::move(counter));
      descend();
      position.pop_back();
    });
  };
  descend();
}

Index Emitter::tile_start(const Index& tile, int64_t size, int64_t extent) {
  if (extent <= size) return 0;
  if (extent % size == 0) return tile * size;
  const int64_t grain = std::gcd(size, extent);
  const int64_t last = (extent - size) / grain;
  return atoms.variable(min(value(tile * (size / grain)), last), {0, last}) * grain;
}

void Emitter::looking_ahead(const Index& start, Tiling tiling,
                            const std::function<void(const Index&)>& body) {
  const int64_t grain = std::gcd(std::gcd(start.step(), start.constant()), tiling.size);
  const Index variable =
      atoms.variable(value(start / grain), {0, (tiling.extent - tiling.size) / grain});
  lookahead = {variable, tiling.ahead * tiling.size / grain};
  body(variable * grain);
  lookahead.reset();
}

Index Emitter::unknown(int64_t count) {
  return atoms.variable(kernel::Variable(builder.index(0)).get(), {0, count - 1});
}

Tally Emitter::measure(const std::function<void()>& body) {
  Tally outer = std::exchange(tally, {});
  const auto outer_loop = std::exchange(transposed, std::nullopt);
  const bool shared = shares_bytes;
  builder.dry_run(body);
  shares_bytes = shared;
  transposed = outer_loop;
  return std::exchange(tally, std::move(outer));
}

void Emitter::charge_irregular(double cost) {
  tally.cost += cost;
  tally.irregular += cost;
}

void Work::loop(int64_t count, const std::function<void(Index)>& body) const {
  Emitter& e = *emitter_;
  if (is_parallel()) *units_ = count;
  if (is_serial() || (is_parallel() && count == 1)) return e.loop(count, body);
  if (is_parallel()) return e.loop(e.builder.begin(), e.builder.end(), count, body);
  e.loop(e.value(part_ * count / parts_), e.value((part_ + 1) * count / parts_), count, body);
}

void Work::loop(const Dims& sizes, const std::function<void(const Position&)>& body) const {
  loop(product(sizes), [&](const Index& turn) { body(unflatten(turn, sizes)); });
}

}  // namespace ulpine
