// The report as JSON, in which a number that is not finite is null.
#include <nlohmann/json.hpp>

#include "ulpine/audit/report.h"

namespace ulpine::audit {
namespace {

using Json = nlohmann::ordered_json;

Json exponents_json(const std::vector<int64_t>& bins) {
  Json counts = Json::object();
  for (int bin = 0; bin < kExponentBins; ++bin) {
    if (bins[bin] == 0) continue;
    const bool is_finite = bin < kExponentBins - 1;
    counts[bin == 0    ? "zero"
           : is_finite ? std::to_string(bin - kExponentBias)
                       : "not finite"] = bins[bin];
  }
  return counts;
}

Json op_json(const OpReport& op) {
  return {{"position", op.position},
          {"op", op.op},
          {"file", op.file},
          {"line", op.line},
          {"scope", op.scope},
          {"backward", op.backward},
          {"shape", to_string(op.shape)},
          {"format", to_string(op.format)},
          {"fault", op.fault ? Json(to_string(*op.fault)) : Json()},
          {"count", op.count},
          {"min", op.min},
          {"max", op.max},
          {"min_magnitude", op.min_magnitude},
          {"overflows", op.overflows},
          {"underflows", op.underflows},
          {"new_nans", op.new_nans},
          {"updates", op.updates},
          {"lost_updates", op.lost_updates},
          {"own_error", op.own_error},
          {"total_error", op.total_error},
          {"exponents", exponents_json(op.exponents)}};
}

}  // namespace

std::string to_json(const Report& report) {
  Json results = Json::array(), ops = Json::array();
  for (const auto& [index, shape, error] : report.results) {
    results.push_back({{"index", index}, {"shape", to_string(shape)}, {"error", error}});
  }
  for (const OpReport& op : report.ops) ops.push_back(op_json(op));
  const Json whole = {{"program", report.program},
                      {"policy", report.policy},
                      {"faults", report.fault_count()},
                      {"results", std::move(results)},
                      {"ops", std::move(ops)}};
  return whole.dump(1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace ulpine::audit
