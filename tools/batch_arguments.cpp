#include "batch_arguments.hpp"

#include <fmt/core.h>

#include <chunkrun/core/text.hpp>
#include <cmath>
#include <cstdlib>

#include "options.hpp"

namespace chunkrun::tool {
namespace {

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;

// Slurm's MM:SS, HH:MM:SS and D-HH:MM:SS.
std::optional<double> clock_seconds(std::string_view text) {
  const std::size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const std::optional<std::int64_t> days = has_days ? parse_integer(text.substr(0, dash)) : 0;
  const std::vector<std::string_view> parts = split(text.substr(has_days ? dash + 1 : 0), ':');
  if (!days || parts.size() > 3 || (has_days && parts.size() < 3)) return std::nullopt;
  double seconds = 0;
  for (const std::string_view part : parts) {
    const std::optional<std::int64_t> count = parse_integer(part);
    if (!count || *count < 0) return std::nullopt;
    seconds = seconds * minute + static_cast<double>(*count);
  }
  return seconds + static_cast<double>(*days) * day;
}

std::optional<double> seconds_in(std::string_view text) {
  if (text.find(':') != std::string_view::npos) return clock_seconds(text);
  for (const auto& [unit, seconds] : {std::pair<std::string_view, double>{"ms", 1e-3},
                                      {"s", 1},
                                      {"min", minute},
                                      {"m", minute},
                                      {"h", hour},
                                      {"d", day}}) {
    if (!text.ends_with(unit)) continue;
    const std::optional<double> count = parse_real(text.substr(0, text.size() - unit.size()));
    return count ? std::optional(*count * seconds) : std::nullopt;
  }
  return parse_real(text);
}

Seconds parse_duration(std::string_view option, std::string_view text) {
  const std::optional<double> seconds = seconds_in(text);
  if (seconds && std::isfinite(*seconds) && *seconds > 0) return Seconds(*seconds);
  throw UsageError(fmt::format("{}: {} is not a duration. Write it like 90s, 10m, 1.5h or 2:30:00.",
                               option, quote(text)));
}

// A time that has passed belongs to an allocation that was extended, or to an earlier one.
std::optional<Seconds> slurm_time_left() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread changes the environment.
  const char* text = std::getenv("SLURM_JOB_END_TIME");
  const std::optional<std::int64_t> end = text == nullptr ? std::nullopt : parse_integer(text);
  if (!end) return std::nullopt;
  const Seconds left =
      Seconds(static_cast<double>(*end)) - std::chrono::system_clock::now().time_since_epoch();
  return left.count() > 0 ? std::optional(left) : std::nullopt;
}

}  // namespace

void BatchArguments::describe(Usage& usage) {
  usage.text("--checkpoint", "DIR", checkpoint,
             "Saves the work there as it goes, and on SIGTERM, SIGINT or SIGUSR1");
  usage.text("--checkpoint-every", "N|DURATION", every,
             "Steps between checkpoints, or a time such as 90s or 2h (default 10m)");
  usage.flag("--resume", resume,
             "Goes on from the checkpoint if there is one, and does nothing if the\n"
             "job is finished");
  usage.text("--time-limit", "DURATION", time_limit,
             "Ends with a checkpoint within that time (default: Slurm's end time)");
  usage.text("--share", "NAME", share,
             "Lets your other processes read the running job as shm://NAME/FIELD");
}

std::optional<CheckpointOptions> BatchArguments::checkpoint_options() const {
  if (!checkpoint) {
    if (!every && !resume && !time_limit) return std::nullopt;
    const char* other = resume ? "--resume" : "--time-limit";
    throw UsageError(fmt::format("{} needs a folder for the checkpoints. Add --checkpoint DIR.",
                                 every ? "--checkpoint-every" : other));
  }
  if (checkpoint->starts_with("--"))
    throw UsageError(fmt::format("--checkpoint needs a folder, not {}.", quote(*checkpoint)));
  CheckpointOptions options{.folder = *checkpoint, .resume = resume};
  if (every && parse_real(*every)) {
    options.every = parse_count("--checkpoint-every", *every, 1, max_steps);
  } else if (every) {
    options.every = parse_duration("--checkpoint-every", *every);
  }
  options.time_limit = time_limit ? parse_duration("--time-limit", *time_limit) : slurm_time_left();
  return options;
}

}  // namespace chunkrun::tool
