#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "cli/commands.h"
#include "ulpine/api/quantize_checkpoint.h"
#include "ulpine/hlo/scanner.h"

namespace ulpine::cli {
namespace {

volatile std::sig_atomic_t is_asked_to_stop = 0;

// Drawn on standard error, if that is a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void show(double fraction) {
    constexpr int kWidth = 50;
    const int percent = static_cast<int>(100 * fraction);
    if (!is_visible_ || std::exchange(shown_, percent) == percent) return;
    fmt::print(stderr, "\r[{:{}}] {:3}%", std::string(percent * kWidth / 100, '#'), kWidth,
               percent);
  }

  void erase() {
    if (std::exchange(shown_, -1) >= 0) std::fputs("\r\x1b[K", stderr);
  }

 private:
  bool is_visible_ = isatty(STDERR_FILENO) != 0;
  int shown_ = -1;
};

void print_tensor_line(const std::string& name, const Shape& shape,
                       std::optional<QuantizationError> error) {
  const std::string outcome = error ? fmt::format("relative error {:<9.3g} largest {:<9.3g}",
                                                  error->relative, error->largest)
                                    : "copied";
  // Quoting keeps a file's control characters off the terminal.
  fmt::print("{:42} {:20} {}\n", outcome, to_string(shape), quote(name));
  std::fflush(stdout);
}

}  // namespace

void execute(const QuantizeCommand& command) {
  // Stopping by an exception removes the unfinished file.
  for (const int number : {SIGINT, SIGTERM, SIGPIPE}) {
    std::signal(number, [](int) { is_asked_to_stop = 1; });
  }
  ProgressBar bar;
  quantize_checkpoint({
      .input = command.input,
      .output = command.output,
      .how = {.format = block_format_named(command.format),
              .rounding = rounding_mode_named(command.rounding),
              .scale_rule = scale_rule_named(command.scale_rule)},
      .key = command.seed,
      .layout = command.layout,
      .keep = command.keep,
      .on_progress =
          [&](double fraction) {
            if (is_asked_to_stop != 0) throw Error("interrupted, and nothing was written");
            bar.show(fraction);
          },
      .on_tensor =
          [&](const std::string& name, const Shape& shape, std::optional<QuantizationError> error) {
            bar.erase();
            print_tensor_line(name, shape, error);
          },
  });
}

}  // namespace ulpine::cli
