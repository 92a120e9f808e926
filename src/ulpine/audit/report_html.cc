// The report as a page. It has no script, so it shows in a notebook that is not trusted.
#include "ulpine/audit/page_style.h"
#include "ulpine/audit/plots.h"
#include "ulpine/audit/report.h"

namespace ulpine::audit {
namespace {

// Every name passes through here. A notebook would typeset what lies between dollar signs, were
// it not for the classes on the outer element.
std::string as_html_text(std::string_view text) {
  std::string html;
  for (const char c : text) {
    const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    html += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return html;
}

std::string headline_figures(const Report& report) {
  int64_t overflows = 0, underflows = 0, new_nans = 0;
  for (const OpReport& op : report.ops) {
    overflows += op.overflows;
    underflows += op.underflows;
    new_nans += op.new_nans;
  }
  const auto figure = [](std::string_view label, const auto& value) {
    return fmt::format("<div><b>{}</b>{}</div>", value, label);
  };
  return figure("error in the results",
                report.results.empty() ? "none" : error_text(report.result_error())) +
         figure("ops", report.ops.size()) + figure("faults", report.fault_count()) +
         figure("overflows", overflows) + figure("underflows", underflows) +
         figure("new NaNs", new_nans);
}

// Each key is a colour of the style sheet, and its meaning.
std::string section_heading(std::string_view title,
                            std::initializer_list<std::pair<const char*, const char*>> keys) {
  std::string html = fmt::format(R"(<div class="legend"><h2>{}</h2>)", title);
  for (const auto& [colour, meaning] : keys) {
    html += fmt::format(R"html(<span style="--key: var(--{})">{}</span>)html", colour, meaning);
  }
  return html + "</div>\n";
}

std::string count_cell(int64_t count) {
  return count == 0 ? R"(<td class="quiet">0</td>)" : fmt::format("<td>{}</td>", count);
}

std::string op_cell(const OpReport& op) {
  const std::string mark = op.fault ? fmt::format(R"( <mark title="{}">{}</mark>)",
                                                  as_html_text(op.explanation()), *op.fault)
                                    : "";
  return fmt::format(R"(<td class="name"><b>{}</b>{}<small>{} in {}{}</small></td>)",
                     as_html_text(op.op), mark, op.shape, op.format, op.backward ? ", grad" : "");
}

std::string source_cell(const OpReport& op) {
  return fmt::format(R"(<td class="name" title="{}">{}<small>{}</small></td>)",
                     as_html_text(op.file), as_html_text(op.place()), as_html_text(op.scope));
}

std::string ops_table(const Report& report) {
  const ExponentAxis axis = exponent_axis(report);
  std::string html = fmt::format(
      R"(<div class="scroll"><table><thead><tr><th>#</th><th class="name">Op</th>)"
      R"(<th class="name">Source</th><th class="name">Magnitudes{}</th><th>Range</th>)"
      "<th>Over</th><th>Under</th><th>NaN</th><th>Own error</th><th>So far</th></tr></thead>"
      "<tbody>\n",
      plot_axis(axis));
  for (const OpReport& op : report.ops) {
    html += fmt::format(
        R"(<tr{}><td class="quiet">{}</td>{}{}<td>{}</td><td>{}</td>{}{}{}<td>{}</td><td>{}</td>)"
        "</tr>\n",
        op.fault ? R"( class="broken")" : "", op.position, op_cell(op), source_cell(op),
        plot_exponents(op, axis), range_text(op), count_cell(op.overflows),
        count_cell(op.underflows), count_cell(op.new_nans), error_text(op.own_error),
        error_text(op.total_error));
  }
  return html + "</tbody></table></div>\n";
}

}  // namespace

std::string to_html_element(const Report& report) {
  std::string html = fmt::format(
      R"(<div class="ulpine-audit tex2jax_ignore mathjax_ignore"><style>{}</style>
<h1><span>Audit of</span> {} <span>in</span> {}</h1>
<p class="verdict{}">{}</p>
<div class="figures">{}</div>
)",
      kPageStyle, as_html_text(report.program), as_html_text(report.policy),
      report.fault_count() > 0 ? " broken" : "", as_html_text(report.verdict()),
      headline_figures(report));
  html += section_heading("Relative error along the program",
                          {{"blue", "so far"}, {"own", "added by the op"}, {"red", "fault"}});
  html += plot_errors(report);
  html += section_heading("Ops, in the order in which they break",
                          {{"normal", "the format's normal range"},
                           {"subnormal", "subnormal"},
                           {"red", "out of range"}});
  return html + ops_table(report) + "</div>\n";
}

std::string to_html(const Report& report) {
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Audit of {}</title></head>
<body style="margin: 0">{}</body></html>
)",
                     as_html_text(report.program), to_html_element(report));
}

}  // namespace ulpine::audit
