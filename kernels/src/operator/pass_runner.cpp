#include "operator/pass_runner.hpp"

#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

// Along one axis, the cells of a target that lie in one repeat of the grid, and where that starts.
struct Stretch {
  std::int64_t first;
  std::int64_t end;
  std::int64_t start_of_repeat;
};

// `first` and `end` count from `window_start`, as the stretches' do.
std::vector<Stretch> between_seams(std::int64_t first, std::int64_t end, std::int64_t window_start,
                                   std::int64_t length, bool has_seams) {
  if (!has_seams) return {{first, end, 0}};
  std::vector<Stretch> stretches;
  const std::int64_t in_grid = window_start + first;
  for (std::int64_t start = in_grid - (in_grid % length + length) % length;
       start - window_start < end; start += length) {
    stretches.push_back({std::max(first, start - window_start),
                         std::min(end, start + length - window_start), start});
  }
  return stretches;
}

}  // namespace

PassRunner::PassRunner(Context& context, const Rule& rule, const std::vector<Pass>& passes,
                       Shape grid, bool has_meetings)
    : grid_(grid), slides_(takes_gpu_form(context.device(), rule)) {
  const auto compile = [&](const std::shared_ptr<const Rule>& part, std::int64_t turns) {
    const auto& kernel = parts_[part.get()] =
        part->stages.empty() ? std::make_unique<TallyKernel>(context, part, grid, has_meetings)
                             : make_stage_kernel(context, part, grid, turns, 0);
    return static_cast<double>(turns) / kernel->profile().updates_per_second;
  };
  for_each_pass(passes, [&](const Pass& pass, std::int64_t times) {
    double seconds = compile(pass.part, pass.turns);
    for (const PlanePass& plane : pass.planes) {
      if (const auto* fold = std::get_if<FoldPass>(&plane.work)) {
        const FoldKernel::Key key = FoldKernel::key_of(*fold, slides_);
        const auto kernel = folds_.try_emplace(key, context, rule, key);
        seconds += 1 / kernel.first->second.cells_per_second(*fold);
      } else {
        seconds += compile(std::get<std::shared_ptr<Rule>>(plane.work), 1);
      }
    }
    seconds_ += static_cast<double>(times) * seconds;
  });
}

std::int64_t PassRunner::fused_turns(const Pass& pass) const {
  return parts_.at(pass.part.get())->profile().fused_steps;
}

TallyKernel& PassRunner::tally_kernel(const Pass& pass) const {
  return dynamic_cast<TallyKernel&>(*parts_.at(pass.part.get()));
}

void PassRunner::enqueue_part(cl_command_queue queue, const Rule& part, Launch launch,
                              Pacer& pacer) const {
  std::vector<cl_mem> before;
  std::vector<cl_mem> after;
  std::vector<cl_mem> spare;
  auto next_spare = launch.scratch.begin();
  for (std::size_t field = 0; field < part.slots.size(); ++field) {
    const auto [is_plane, index] = part.slots[field];
    const FieldAccess access = part.footprint.fields[field];
    before.push_back(!access.read ? nullptr : (is_plane ? launch.scratch : launch.before)[index]);
    after.push_back(!access.written ? nullptr : (is_plane ? launch.scratch : launch.after)[index]);
    spare.push_back(access.has_spare ? *next_spare++ : nullptr);
  }
  launch.before = before;
  launch.after = after;
  launch.spare = spare;
  pacer.enqueue(*parts_.at(&part), queue, launch);
}

// Where some fields wrap and others end, one plane cannot hold what lies past both sides of a seam.
void PassRunner::enqueue(cl_command_queue queue, const Pass& pass, const Launch& launch,
                         Pacer& pacer) const {
  const Rule& part = *pass.part;
  if (pass.planes.empty()) return enqueue_part(queue, part, launch, pacer);
  const auto& [top, left, bottom, right] = launch.target;
  for (const Stretch& down :
       between_seams(top, bottom, launch.window.top, grid_.rows, part.has_row_seams)) {
    for (const Stretch& across :
         between_seams(left, right, launch.window.left, grid_.cols, part.has_col_seams)) {
      Launch own = part_of(launch, {down.first, across.first, down.end, across.end});
      own.window = launch.window.moved({-down.start_of_repeat, -across.start_of_repeat});
      enqueue_with_planes(queue, pass, own, pacer);
    }
  }
}

void PassRunner::enqueue_with_planes(cl_command_queue queue, const Pass& pass, Launch launch,
                                     Pacer& pacer) const {
  // Vectors run on past both ends of a row, so the planes start a row early.
  Box frame = launch.target.grown(pass.plane_margin);
  frame.top -= 1;
  if (!pass.part->is_volume()) frame.left = aligned_down(frame.left, pitch_multiple);
  at(launch.counters, Counter::plane_origin) = -frame.offset(launch.pitch);
  for (const PlanePass& plane : pass.planes) {
    Launch own = launch;
    own.target = spread(launch.target, plane.offsets);
    if (const auto* fold = std::get_if<FoldPass>(&plane.work)) {
      const FoldKernel& kernel = folds_.at(FoldKernel::key_of(*fold, slides_));
      const Box cells = own.target.relative_to(frame);
      pacer.in_pieces(queue, cells, kernel.grain(*fold, cells.cols()),
                      kernel.cells_per_second(*fold),
                      [&](const Box& piece) { kernel.enqueue(queue, *fold, piece, launch); });
    } else {
      enqueue_part(queue, *std::get<std::shared_ptr<Rule>>(plane.work), own, pacer);
    }
  }
  enqueue_part(queue, *pass.part, launch, pacer);
}

}  // namespace chunkrun
