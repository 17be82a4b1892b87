#include "reporting/messages.hpp"

#include <iostream>
#include <string_view>
#include <utility>

namespace chunkrun::tool {
namespace {

// The library's words and the command's. Each is long enough not to occur in a name by chance.
constexpr std::pair<std::string_view, std::string_view> remedies[] = {
    {"Choose a scratch folder on a disk.", "Give --scratch a folder on a disk."},
    {"Give it as the option tolerance.", "Give it as --tolerance."},
    {"Choose another nodata or type.", "Choose another --nodata or --dtype."},
    {"Choose another nodata value.", "Choose another --nodata."},
    {"Store it as float32, or give", "Pass --dtype float32, or give"},
    {"Give them one nodata value, or", "Give them one --nodata, or"},
    {"Give them one type, or", "Give them one --dtype, or"},
    {"Store it in a wider type.", "Choose a wider type with --dtype."},
    {"apart. Compute in float64.", "apart. Pass --precision float64."},
    {"Solve in float64.", "Pass --precision float64."},
    {"Compute in float64, and subtract", "Use --precision float64, and subtract"},
    {"attributes, or read it raw if", "attributes, or pass --raw if"},
    {"attribute, or read it raw and", "attribute, or pass --raw and"},
    {"stencil, and read it raw to say", "stencil, and pass --raw to say"},
    {"missing. Write it raw if", "missing. Pass --raw if"},
    {"Align by position to take", "Pass --align position to take"},
    {"or align by position if", "or pass --align position if"},
    {"a quarter of the host's budget for that", "a quarter of --host-memory for that"},
    {"a picture of that size needs a host budget of",
     "a picture of that --size needs a --host-memory of"},
    {"or ask to replace it.", "or pass --force to replace it."},
    {"Name it, as in the output ", "Name it, as in -o "},
    {"Save them as the output ", "Save them with -o "},
    {"would be lost. Give a file for it.", "would be lost. Give -o FILE."},
    {"or give the grid's size.", "or give --size RxC."},
    {"Leave the size out.", "Leave out --size."},
    {"a stencil. Give a stencil too.", "a stencil. Give --stencil or --expr."},
    {"Give one, or take no steps to copy.", "Give --stencil or --expr, or --steps 0 to copy."},
    {"first, with a job of no steps.", "first, with --steps 0."},
    {"Start one that is shared as ", "Start one with --share "},
    {"or do not share the job.", "or leave out --share."},
    {"Do not share the job.", "Leave out --share."},
    {"Share the job by another name.", "Give --share another name."},
    {"and share the job by a name.", "and --share NAME."},
    {"Resume from it, or ask to replace it and start again.",
     "Pass --resume to go on from it, or --force to start again."},
    {"by asking to replace it and not to resume.", "with --force in place of --resume."},
    {"which is past the last step, ", "which is past --steps "},
    {"a different choice of fast math (", "a different --fast-math ("},
    {"a different stop test (", "a different --until ("},
    {"a different interval between stop tests (", "a different --check-every ("},
    {"a different interval between snapshots (", "a different --every ("},
    {"a different interval between records (", "a different --record-every ("},
    {"the interval between records has no", "--record-every has no"},
    {"the seed has no effect, since", "--seed has no effect, since"},
    {"east and west, give the boundary y=wrap.", "east and west, pass --boundary y=wrap."},
    {"as the params cell_dx and cell_dy, in metres.",
     "with --set cell_dx=METRES --set cell_dy=METRES."},
    {"or give both as params.", "or give both with --set."},
    {"the metres in one as the param ", "the metres in one with --set "},
};

}  // namespace

std::string with_options_named(std::string message) {
  for (const auto& [ours, with_option] : remedies) {
    if (const std::size_t at = message.rfind(ours); at != std::string::npos)
      message.replace(at, ours.size(), with_option);
  }
  return message;
}

void warn(const std::string& message) {
  std::cerr << "chunkrun: warning: " + with_options_named(message) + "\n";
}

}  // namespace chunkrun::tool
