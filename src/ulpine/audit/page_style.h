// The page's style sheet. Every rule is under one class, so that it leaves a notebook alone.
#pragma once

#include <string_view>

namespace ulpine::audit {

inline constexpr std::string_view kPageStyle = R"css(
.ulpine-audit {
  --paper: #fff; --ink: #1b2130; --faint: #667085; --line: #e4e7ee; --panel: #f7f8fb;
  --blue: #2f5fd0; --own: #a9bdee; --red: #cf2e3c; --blush: #fdf0f1; --green: #17794c;
  --mint: #edf8f2; --normal: #dcefe4; --subnormal: #fbf0cf;
  box-sizing: border-box; max-width: 1240px; margin: 0 auto; padding: 28px 32px;
  background: var(--paper); color: var(--ink); font: 14px/1.45 system-ui, sans-serif;
}
@media (prefers-color-scheme: dark) {
  .ulpine-audit {
    --paper: #121212; --ink: #e7eaf1; --faint: #98a1b3; --line: #2b303b; --panel: #1b1e25;
    --blue: #86a8ff; --own: #3a4f86; --red: #ff7d87; --blush: #321b1f; --green: #62d39c;
    --mint: #15291f; --normal: #1c3529; --subnormal: #3a3218;
  }
}
.ulpine-audit h1 { margin: 0; font-size: 24px; font-weight: 600; overflow-wrap: anywhere; }
.ulpine-audit h1 span { color: var(--faint); font-weight: 400; }
.ulpine-audit h2 { margin: 0 auto 0 0; font-size: 16px; font-weight: 600; }
.ulpine-audit .verdict {
  margin: 16px 0; padding: 12px 16px; border-left: 4px solid var(--green); border-radius: 6px;
  background: var(--mint); font-size: 15px; overflow-wrap: anywhere;
}
.ulpine-audit .verdict.broken { border-color: var(--red); background: var(--blush); }
.ulpine-audit .figures { display: flex; flex-wrap: wrap; gap: 12px; }
.ulpine-audit .figures div {
  flex: 1 0 110px; padding: 10px 16px; border-radius: 6px; background: var(--panel);
  color: var(--faint); font-size: 12px;
}
.ulpine-audit .figures b { display: block; color: var(--ink); font-size: 20px; font-weight: 600; }
.ulpine-audit .legend {
  display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 16px; margin: 28px 0 8px;
}
.ulpine-audit .legend span { color: var(--faint); font-size: 12px; }
.ulpine-audit .legend span::before {
  content: ""; display: inline-block; width: 10px; height: 10px; margin-right: 6px;
  border-radius: 2px; background: var(--key);
}
.ulpine-audit svg { display: block; max-width: none; }
.ulpine-audit svg text { fill: var(--faint); font-size: 11px; font-weight: 400; }
.ulpine-audit svg tspan { font-size: 9px; }
.ulpine-audit .errors { width: 100%; }
.ulpine-audit .grid { stroke: var(--line); }
.ulpine-audit .own { stroke: var(--own); }
.ulpine-audit .total { fill: none; stroke: var(--blue); stroke-linejoin: round; }
.ulpine-audit .fault { fill: var(--red); stroke: var(--paper); stroke-width: 1.5; }
.ulpine-audit .exponents { border-radius: 3px; background: var(--panel); }
.ulpine-audit .normal { fill: var(--normal); }
.ulpine-audit .subnormal { fill: var(--subnormal); }
.ulpine-audit .inside { fill: var(--blue); }
.ulpine-audit .outside { fill: var(--red); }
.ulpine-audit .scroll { max-height: 720px; overflow: auto; }
.ulpine-audit table {
  width: 100%; margin: 0; border-collapse: collapse; table-layout: auto; color: inherit;
  font-size: 13px; font-variant-numeric: tabular-nums;
}
.ulpine-audit table tbody tr { background: var(--paper); }
.ulpine-audit table tbody tr.broken { background: var(--blush); }
.ulpine-audit th, .ulpine-audit td {
  padding: 6px 9px; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap;
}
.ulpine-audit th {
  position: sticky; top: 0; background: var(--paper); color: var(--faint); font-size: 12px;
  font-weight: 500; vertical-align: bottom;
}
.ulpine-audit table .name { text-align: left; }
.ulpine-audit td.name { min-width: 140px; white-space: normal; overflow-wrap: anywhere; }
.ulpine-audit td small { display: block; color: var(--faint); font-size: 11px; }
.ulpine-audit td b { font-weight: 600; }
.ulpine-audit td mark {
  padding: 1px 7px; border-radius: 9px; background: var(--red); color: var(--paper);
  font-size: 11px; white-space: nowrap;
}
.ulpine-audit .quiet { color: var(--faint); }
)css";

}  // namespace ulpine::audit
