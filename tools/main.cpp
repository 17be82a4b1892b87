#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/text.hpp>
#include <iostream>

#include "arguments/command_line.hpp"
#include "commands/commands.hpp"
#include "process/launched_ranks.hpp"
#include "process/process_limits.hpp"
#include "process/stop_signals.hpp"
#include "reporting/messages.hpp"

namespace {

constexpr int failed = 1;
constexpr int refused = 2;

int report(std::string_view message, int status) {
  const std::string limits = status == failed ? chunkrun::note_on_tight_limits() : "";
  std::cerr << "chunkrun: error: " << chunkrun::tool::with_options_named(std::string(message))
            << (message.ends_with(limits) ? "" : limits) << '\n';
  return status;
}

// The other subcommands know nothing of ranks, so under a launcher each process makes its own.
int act(int argc, char** argv, chunkrun::tool::LaunchedRanks& launch,
        const chunkrun::tool::StopSignals& signals) try {
  if (argc > 1 &&
      chunkrun::contains(std::array{"run", "solve", "drain", "label", "coarsen"}, argv[1]))
    launch.join();
  const chunkrun::tool::Action action = chunkrun::tool::parse_command_line(
      chunkrun::tool::all_subcommands(launch.ranks()), argc, argv);
  return action ? action(signals) : 0;
} catch (...) {
  if (!launch.ranks()) throw;
  std::rethrow_exception(abandon(*launch.ranks(), std::current_exception()));
}

}  // namespace

int main(int argc, char** argv) try {
  chunkrun::tool::work_within_process_limits();
  chunkrun::find_room_for_driver_cache();
  const chunkrun::tool::StopSignals signals;
  chunkrun::tool::LaunchedRanks launch;
  try {
    const int status = act(argc, argv, launch, signals);
    return std::cout.flush() ? status : report("cannot write to standard output.", failed);
  } catch (const chunkrun::Cancelled&) {
    return report("stopped by a signal. Nothing was written.", signals.exit_status());
  } catch (const chunkrun::BudgetError& error) {
    return report(std::string("--device-memory: ") + error.what(), refused);
  } catch (const chunkrun::UsageError& error) {
    return report(error.what(), refused);
  } catch (const std::bad_alloc&) {
    return report("the host ran out of memory.", failed);
  } catch (const std::exception& error) {
    return report(error.what(), failed);
  }
} catch (const std::exception& error) {
  return report(error.what(), failed);
}
