#include "ulpine/audit/plots.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace ulpine::audit {
namespace {

constexpr double kHistogramWidth = 260, kHistogramHeight = 30;

// A logarithmic scale from 1 down, with a lane above it for errors that are larger or not finite.
class ErrorChart {
 public:
  explicit ErrorChart(const Report& report) : ops_(report.ops.size()) {
    for (const OpReport& op : report.ops) {
      ops_[op.position] = &op;
      for (const double error : {op.own_error, op.total_error}) {
        if (error > 0) decades_ = std::max(decades_, std::ceil(-std::log10(error)));
      }
    }
    decades_ = std::min(decades_, kMostDecades);
  }

  std::string draw() const {
    return fmt::format(
        R"(<svg class="errors" viewBox="0 0 {} {}" role="img" aria-label="Error along the )"
        R"(program">{}{}{}{}</svg>)",
        kRight + 12, kBottom + 26, grid(), own_errors(), total_errors(), faults());
  }

 private:
  static constexpr double kLeft = 48, kRight = 1128, kLane = 12, kTop = 36, kBottom = 210;
  static constexpr double kMostDecades = 9;

  double step() const { return (kRight - kLeft) / static_cast<double>(ops_.size()); }
  double x(int64_t position) const { return kLeft + step() * (static_cast<double>(position) + .5); }
  double y(double error) const {
    if (error > 1) return kLane;
    return kTop + (kBottom - kTop) * std::min(-std::log10(error) / decades_, 1.0);
  }

  std::string grid() const {
    std::string svg;
    const auto rule = [&](double height, std::string_view label) {
      svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, height, kRight);
      svg += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 8,
                         height + 4, label);
    };
    rule(kLane, "&gt; 1");
    for (int decade = 0; decade <= decades_; ++decade) {
      rule(y(std::pow(10, -decade)), decade == 0 ? "1" : fmt::format("1e-{}", decade));
    }
    const auto tick = static_cast<int64_t>(std::pow(10, std::floor(std::log10(30 / step()) + 1)));
    for (int64_t position = 0; position < std::ssize(ops_);
         position += std::max<int64_t>(tick, 1)) {
      svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x(position),
                         kBottom + 18, position);
    }
    return svg;
  }

  std::string own_errors() const {
    std::string path;
    for (const OpReport* op : ops_) {
      path += fmt::format("M{:.1f} {}V{:.1f}", x(op->position), kBottom, y(op->own_error));
    }
    return fmt::format(R"(<path class="own" stroke-width="{:.2f}" d="{}"/>)",
                       std::clamp(step() * .6, .6, 26.0), path);
  }

  std::string total_errors() const {
    std::string points;
    for (const OpReport* op : ops_) {
      points += fmt::format("{:.1f},{:.1f} ", x(op->position), y(op->total_error));
    }
    return fmt::format(R"(<polyline class="total" stroke-width="{}" points="{}"/>)",
                       step() < 3 ? 1 : 2, points);
  }

  std::string faults() const {
    std::string svg;
    for (const OpReport* op : ops_) {
      if (!op->fault) continue;
      svg += fmt::format(
          R"(<circle class="fault" cx="{:.1f}" cy="{:.1f}" r="4.5"><title>{}: {}</title></circle>)",
          x(op->position), y(std::max(op->own_error, op->total_error)), op->position, *op->fault);
    }
    return svg;
  }

  std::vector<const OpReport*> ops_;  // By position.
  double decades_ = 2;
};

// Where a format's values lie. Under a scale, they may lie anywhere.
struct FormatSpan {
  int subnormal, normal, end;
};

FormatSpan span_of_format(const BlockFormat& format) {
  const ElementType type = format.scale ? F32 : format.element;
  if (!type.is_float()) return {0, 0, std::ilogb(std::max(type.max_finite(), 1.0)) + 1};
  return {type.least_exponent(), type.min_exponent(), type.max_exponent() + 1};
}

double exponent_x(int exponent, const ExponentAxis& axis) {
  return kHistogramWidth * (std::clamp(exponent, axis.low, axis.high) - axis.low) /
         (axis.high - axis.low);
}

std::string exponent_band(std::string_view style, int from, int to, const ExponentAxis& axis) {
  const double left = exponent_x(from, axis);
  return fmt::format(R"(<rect class="{}" x="{:.1f}" width="{:.1f}" height="{}"/>)", style, left,
                     exponent_x(to, axis) - left, kHistogramHeight);
}

}  // namespace

std::string plot_errors(const Report& report) {
  return report.ops.empty() ? "" : ErrorChart(report).draw();
}

ExponentAxis exponent_axis(const Report& report) {
  // A few far values, or all of a wide format, would leave the rest a sliver.
  constexpr int kReach = 40, kMargin = 2;
  int low = 0, high = 1;
  for (const OpReport& op : report.ops) {
    const int reach = op.fault ? kExponentBins : kReach;
    const auto include = [&](int exponent) {
      low = std::min(low, std::max(exponent, -reach));
      high = std::max(high, std::min(exponent + 1, reach));
    };
    for (int bin = 1; bin < kExponentBins - 1; ++bin) {
      if (op.exponents[bin] > 0) include(bin - kExponentBias);
    }
    if (const FormatSpan span = span_of_format(op.format);
        span.end - span.subnormal <= 2 * kReach) {
      include(span.subnormal);
      include(span.end);
    }
  }
  return {low - kMargin, high + kMargin};
}

std::string plot_axis(const ExponentAxis& axis) {
  const int step = static_cast<int>(round_up(ceil_div(axis.high - axis.low, 6), 4));
  std::string labels;
  for (int at = static_cast<int>(round_up(axis.low + step / 3, step)); at <= axis.high - step / 3;
       at += step) {
    labels += fmt::format(
        R"(<text x="{:.1f}" y="14" text-anchor="middle">2<tspan dy="-5">{}</tspan></text>)",
        exponent_x(at, axis), at);
  }
  return fmt::format(R"(<svg class="axis" width="{}" height="16">{}</svg>)", kHistogramWidth,
                     labels);
}

std::string plot_exponents(const OpReport& op, const ExponentAxis& axis) {
  std::vector<double> counts(axis.high - axis.low);
  for (int bin = 1; bin < kExponentBins - 1; ++bin) {
    const int exponent = std::clamp(bin - kExponentBias, axis.low, axis.high - 1);
    counts[exponent - axis.low] += static_cast<double>(op.exponents[bin]);
  }
  const double tallest = std::ranges::max(counts);
  const FormatSpan span = span_of_format(op.format);
  std::string inside, outside;
  for (int exponent = axis.low; exponent < axis.high; ++exponent) {
    const double count = counts[exponent - axis.low];
    if (count == 0) continue;
    // The square root keeps the tails, which are what overflows, in sight.
    const double height = 1.5 + (kHistogramHeight - 4) * std::sqrt(count / tallest);
    const double left = exponent_x(exponent, axis), width = exponent_x(exponent + 1, axis) - left;
    (exponent >= span.subnormal && exponent < span.end ? inside : outside) +=
        fmt::format("M{:.1f} {}v-{:.1f}h{:.1f}V{}", left, kHistogramHeight, height, width * .85,
                    kHistogramHeight);
  }
  return fmt::format(
      R"(<svg class="exponents" width="{}" height="{}">{}{}<path class="inside" d="{}"/>)"
      R"(<path class="outside" d="{}"/></svg>)",
      kHistogramWidth, kHistogramHeight,
      exponent_band("subnormal", span.subnormal, span.normal, axis),
      exponent_band("normal", span.normal, span.end, axis), inside, outside);
}

}  // namespace ulpine::audit
