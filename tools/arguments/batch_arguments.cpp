#include "arguments/batch_arguments.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>

#include "arguments/options.hpp"

namespace chunkrun::tool {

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
  if (every) {
    options.every =
        for_option("--checkpoint-every", [&] { return parse_checkpoint_interval(*every); });
  }
  options.time_limit = time_limit ? duration_of("--time-limit", *time_limit) : slurm_time_left();
  return options;
}

}  // namespace chunkrun::tool
