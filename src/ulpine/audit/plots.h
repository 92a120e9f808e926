// The report's pictures, as SVG elements that page_style.h colours. They hold no names.
#pragma once

#include <string>

#include "ulpine/audit/report.h"

namespace ulpine::audit {

// Each op's own error and the error so far, along the program.
std::string plot_errors(const Report& report);

// The exponents, from `low` up to but not including `high`, that all histograms of a report span.
struct ExponentAxis {
  int low = 0, high = 1;
};
ExponentAxis exponent_axis(const Report& report);

std::string plot_axis(const ExponentAxis& axis);
// An op's exponents, over the range of its format.
std::string plot_exponents(const OpReport& op, const ExponentAxis& axis);

}  // namespace ulpine::audit
