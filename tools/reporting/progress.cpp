#include "reporting/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <iostream>
#include <utility>

#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

constexpr double bar_interval = 0.1;
// Lines in a log come further apart as the run goes on, so that a long job logs little.
constexpr double first_line_seconds = 2;
constexpr double longest_line_interval = 600;

constexpr std::string_view clear_line = "\r\x1b[K";

int terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(double updates, double share_at_start)
    : updates_(updates),
      share_at_start_(share_at_start),
      is_terminal_(isatty(STDERR_FILENO) == 1),
      next_seconds_(is_terminal_ ? 0 : first_line_seconds) {}

Progress::~Progress() {
  clear();
}

void Progress::clear() {
  if (std::exchange(bar_is_shown_, false)) std::cerr << clear_line;
}

void Progress::show(double share_done) {
  const double seconds = seconds_since(start_);
  const double share_gained = share_done - share_at_start_;
  if (seconds < next_seconds_ || share_gained <= 0) return;
  next_seconds_ =
      seconds + (is_terminal_ ? bar_interval : std::min(seconds, longest_line_interval));
  const std::string rate =
      updates_ > 0 ? format_rate(updates_ * share_gained / seconds) + "  " : "";
  const std::string figures =
      !reading_.empty() ? fmt::format("{}  {}", format_duration(seconds), reading_)
                        : fmt::format("{:3.0f}%  {}{} left", std::floor(100 * share_done), rate,
                                      format_duration(seconds * (1 - share_done) / share_gained));
  if (!is_terminal_) {
    std::cerr << fmt::format("progress: {}\n", figures);
  } else if (reading_.empty()) {
    draw_bar(share_done, figures);
  } else {
    draw_line(figures);
  }
}

void Progress::draw_bar(double share_done, const std::string& figures) {
  constexpr int room_for_figures = 44;
  const int width = std::clamp(terminal_width() - room_for_figures, 0, 40);
  const int filled = static_cast<int>(share_done * width);
  draw_line(fmt::format("[{:#<{}}{:.<{}}] {}", "", filled, "", width - filled, figures));
}

void Progress::draw_line(const std::string& line) {
  // A line that wrapped could not be redrawn.
  std::cerr << fmt::format("{}{:.{}}", clear_line, line, terminal_width() - 1);
  bar_is_shown_ = true;
}

}  // namespace chunkrun::tool
