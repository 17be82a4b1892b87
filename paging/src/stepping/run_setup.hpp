#pragma once

#include <chunkrun/paging/chunk_manager.hpp>
#include <chunkrun/paging/run_observer.hpp>
#include <deque>

#include "plan/planner.hpp"
#include "tiers/word_buffer.hpp"

namespace chunkrun {

/// A call of ChunkManager::run, with states in place of handles.
struct RunRequest {
  std::shared_ptr<const TileOperator> rule;
  std::vector<GridState*> grids;
  std::vector<std::pair<GridState*, std::shared_ptr<TileSink>>> outputs;
  std::vector<std::pair<GridState*, decltype(RunSnapshots::sink_for)>> snapshots;
  std::shared_ptr<RunObserver> observer;
  std::vector<GridState*> observed;
  RunOptions options;
  /// As in Workload.
  bool needs_one_window = false;

  bool has_steps() const { return options.steps > options.first_step; }
};

/// How many words a launch tallies into, for the operator's stop test and its recorder.
inline std::int64_t tallied_words(const TileOperator& rule) {
  if (const StopTest* test = rule.stop_test()) return test->word_count();
  return rule.recorder() != nullptr ? rule.recorder()->word_count() : 0;
}

/// What a device takes for a run beside windows and tiles, in words.
struct SideWords {
  std::int64_t totals = 0;
  std::int64_t table = 0;
  /// For finding the tiles that have changed, or 0 if none may sleep.
  std::int64_t changes = 0;
  std::int64_t workspace = 0;

  std::int64_t all() const { return totals + table + changes + workspace; }
};

/// A run's kernels and plan, with one of each kind of thing for each device.
struct Preparation {
  SideWords words;
  std::vector<std::unique_ptr<WindowKernel>> kernels;
  std::vector<Machine> machines;
  Plan plan;
  /// For a kernel that is yet to be measured, the key under which to keep the result.
  std::vector<std::optional<std::string>> unmeasured;
  /// Whether the measuring tries rival kernels too.
  bool holds_contest = false;
};

/// One device's buffers for SideWords.
struct SideBuffers {
  SideBuffers(DeviceTier& device, const SideWords& words)
      : totals(device, words.totals),
        table(device, words.table),
        changes(device, words.changes),
        workspace(device, words.workspace) {}

  WordBuffer totals;
  WordBuffer table;
  WordBuffer changes;
  WordBuffer workspace;
};

/// All that is settled before a run's first step. The parts of a run only submit tasks, so they and
/// this must last until the lanes are idle.
struct RunSetup {
  const RunRequest& run;
  const Workload& work;
  const Preparation& prepared;
  const std::deque<SideBuffers>& side_buffers;
};

}  // namespace chunkrun
