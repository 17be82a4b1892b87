#include <chunkrun/core/error.hpp>
#include <chunkrun/core/pacing.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <utility>

namespace chunkrun {
namespace {

// An estimate for a CPU may be fifty times too short, so its batches start small.
constexpr double shortest_batch = 0.002;
constexpr double aimed_batch = 0.1;
constexpr double launch_seconds = 20e-6;
// Enough for one compute unit's share of a strip.
constexpr std::int64_t rows_for_unit = 32;

}  // namespace

Pacer::Pacer(const DeviceInfo& device)
    : compute_units_(device.compute_units),
      seconds_in_batch_(device.kind == DeviceKind::cpu ? shortest_batch : aimed_batch) {}

// It waits for the batch before the last, so the device always has one to work on.
void Pacer::admit(cl_command_queue queue, double seconds) {
  if (!stop_.stop_possible()) return;
  if (seconds_admitted_ >= seconds_in_batch_) {
    const double earlier_seconds =
        std::exchange(seconds_in_last_batch_, std::exchange(seconds_admitted_, 0));
    const cl::Event earlier = std::exchange(end_of_last_batch_, cl::marker(queue));
    cl::flush(queue);
    if (earlier) {
      const Stopwatch watch;
      cl::wait(earlier.get());
      const double waited = std::max(watch.seconds(), aimed_batch / 2);
      seconds_in_batch_ =
          std::clamp(earlier_seconds * aimed_batch / waited, shortest_batch, aimed_batch);
    }
  }
  if (stop_.stop_requested()) throw Cancelled();
  seconds_admitted_ += seconds + launch_seconds;
}

void Pacer::in_pieces(cl_command_queue queue, const Box& cells, Shape grain,
                      double cells_per_second, const std::function<void(const Box&)>& enqueue) {
  const auto take = [&](const Box& piece) {
    admit(queue, static_cast<double>(piece.cells()) / cells_per_second);
    enqueue(piece);
  };
  const auto most_cells = [&] {
    return static_cast<std::int64_t>(seconds_in_batch_ * cells_per_second) + 1;
  };
  if (!stop_.stop_possible() || cells.cells() <= 2 * most_cells()) return take(cells);
  for (Box piece{cells.top, 0, cells.top, 0}; piece.bottom < cells.bottom;) {
    const std::int64_t rows = round_up(ceil_div(most_cells(), cells.cols()), grain.rows);
    piece = {piece.bottom, cells.left, std::min(piece.bottom + rows, cells.bottom), cells.left};
    while (piece.right < cells.right) {
      const std::int64_t cols = round_up(ceil_div(most_cells(), piece.rows()), grain.cols);
      piece.left = std::exchange(piece.right, std::min(piece.right + cols, cells.right));
      take(piece);
    }
  }
}

void Pacer::enqueue(WindowKernel& kernel, cl_command_queue queue, const Launch& launch) {
  if (!stop_.stop_possible()) return kernel.enqueue(queue, launch);
  if (auto* compound = dynamic_cast<CompoundKernel*>(&kernel))
    return compound->enqueue_paced(queue, launch, *this);
  const KernelProfile profile = kernel.profile();
  Shape grain = launch.target.shape();
  if (profile.keeps_to_target_rows) grain.rows = rows_for_unit * compute_units_;
  const auto steps = static_cast<double>(std::max<std::int64_t>(launch.steps, 1));
  in_pieces(queue, launch.target, grain, profile.updates_per_second / steps, [&](const Box& piece) {
    kernel.enqueue(queue, piece == launch.target ? launch : part_of(launch, piece));
  });
}

Launch part_of(Launch launch, const Box& part) {
  launch.target = launch.target.clipped(part);
  launch.owned = launch.owned.clipped(part);
  if (launch.owned.empty()) launch.tally.reset();
  return launch;
}

}  // namespace chunkrun
