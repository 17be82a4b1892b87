#include <fmt/format.h>

#include <kernel_templates.hpp>
#include <map>
#include <numeric>

#include "codegen/gpu_source.hpp"
#include "launch/kernel_base.hpp"

namespace chunkrun {
namespace {

// These were measured on an H200. They set the speed, and cannot change a result.
constexpr std::int64_t widest_load_bytes = 16;
constexpr std::int64_t most_queued_registers = 200;
constexpr std::int64_t items_in_group = 128;
// Longer streams drift apart, and then find fewer of their neighbours' lines in the cache.
constexpr std::int64_t longest_stream = 32;
// The kernel declares every cell within reach, and a compiler is slow to drop very many.
constexpr std::int64_t most_cells_in_reach = 8192;

bool reflects(const Edge& edge) {
  return edge.mode == EdgeMode::reflect || edge.mode == EdgeMode::mirror ||
         edge.mode == EdgeMode::odd;
}

// What a work-item holds in registers, as streaming_gpu_volume.cl describes.
class Queues {
 public:
  Queues(const Rule& rule, const Rule::Stage& stage, std::int64_t cells) : cells_(cells) {
    for (const Read& read : stage.reads) {
      const Boundary& sides = rule.boundaries[read.field];
      const bool loads_vectors =
          stage.line_reach() > 1 && !reflects(sides.front) && !reflects(sides.back);
      for (std::int64_t cell = read.dl; cell < read.dl + cells; ++cell) {
        const bool is_in_vector = loads_vectors || (cell >= 0 && cell < cells);
        const Start start{read.field, read.dx, is_in_vector ? aligned_down(cell, cells) : cell};
        Queue& queue = queues_.try_emplace(start, Queue{is_in_vector ? cells : 1, read.dy, read.dy})
                           .first->second;
        queue.least_dy = std::min(queue.least_dy, read.dy);
        queue.greatest_dy = std::max(queue.greatest_dy, read.dy);
      }
    }
  }

  // Each queue also has an offset and an address.
  std::int64_t registers(ElementType type) const {
    std::int64_t count = 0;
    for (const auto& [start, queue] : queues_)
      count += 2 + queue.cells * (queue.greatest_dy - queue.least_dy + 1) * size_of(type) / 4;
    return count;
  }

  std::string definitions() const {
    std::map<std::size_t, int> counts;
    std::string text = fmt::format("#define CELLS {}\n#define FOR_EACH_QUEUE(X)", cells_);
    for (std::int64_t index = 0; const auto& [start, queue] : queues_) {
      const auto [field, dx, first] = start;
      text += fmt::format(" X({}, {}, {}, {}, {}, {}, {})", index++, field, dx, first, queue.cells,
                          queue.least_dy, queue.greatest_dy);
      ++counts[field];
    }
    for (const auto& [field, count] : counts)
      text += fmt::format("\n#define IS_READ_ONCE{} {:d}", field, count == 1);
    return text + "\n";
  }

 private:
  // A field, a dx, and a cell that counts from the item's first.
  using Start = std::tuple<std::size_t, std::int64_t, std::int64_t>;
  struct Queue {
    std::int64_t cells;
    std::int64_t least_dy;
    std::int64_t greatest_dy;
  };

  std::int64_t cells_;
  std::map<Start, Queue> queues_;
};

// The most cells that divide a line and whose queues fit in registers, or 0.
std::int64_t cells_in_item(const Rule& rule, const Rule::Stage& stage) {
  const ElementType type = rule.options.type;
  std::int64_t cells = std::gcd(rule.options.depth, widest_load_bytes / size_of(type));
  while (cells > 0 && Queues(rule, stage, cells).registers(type) > most_queued_registers)
    cells /= 2;
  return cells;
}

class StreamingVolumeKernel final : public KernelBase {
 public:
  StreamingVolumeKernel(Context& context, const std::shared_ptr<const Rule>& rule, Shape grid,
                        std::size_t stage, std::int64_t cells)
      : KernelBase(
            context, rule, grid,
            {"streaming-gpu", 1, estimated_rate(context.device(), *rule, 1), 1, true},
            "streaming_gpu_volume", 1, false,
            fmt::format("{}{}#define GROUP_SIZE {}\n{}", volume_stage_definitions(*rule, stage),
                        Queues(*rule, rule->stages[stage], cells).definitions(), items_in_group,
                        gpu_lanes_source(context.device(), *rule))),
        items_in_line_(rule->options.depth / cells) {}

  void enqueue(cl_command_queue queue, const Launch& launch) override {
    const std::int64_t parts = ceil_div(items_in_line_, GpuShape::lanes);
    const std::int64_t lanes = ceil_div(items_in_line_, parts);
    const std::int64_t lines = items_in_group / lanes;
    const std::int64_t across = ceil_div(launch.target.cols(), lines);
    const std::int64_t planes = planes_in_group(launch.target.rows(), parts * across);
    common_arguments(launch)
        .add(packed(launch.target))
        .add(packed({planes, lines, lanes, 0}))
        .add(static_cast<cl_int>(parts))
        .add(static_cast<cl_int>(across));
    start(queue, {parts * across * ceil_div(launch.target.rows(), planes), 1}, {items_in_group, 1});
  }

 private:
  // A long stream spends less on filling its queues, but the device needs many waves of groups.
  std::int64_t planes_in_group(std::int64_t planes, std::int64_t groups_in_plane) const {
    const std::int64_t wanted = 32 * context().device().compute_units;
    const std::int64_t length =
        std::max(8 * rule().footprint.reach.rows,
                 std::clamp<std::int64_t>(planes * groups_in_plane / wanted, 8, longest_stream));
    return ceil_div(planes, ceil_div(planes, length));
  }

  std::int64_t items_in_line_;
};

}  // namespace

std::unique_ptr<WindowKernel> make_streaming_volume_kernel(Context& context,
                                                           const std::shared_ptr<const Rule>& rule,
                                                           Shape grid, std::size_t index) {
  const Rule::Stage& stage = rule->stages[index];
  const std::int64_t cells = cells_in_item(*rule, stage);
  const double in_reach = static_cast<double>(2 * stage.reach.rows + 1) *
                          static_cast<double>(2 * stage.reach.cols + 1) *
                          static_cast<double>(2 * stage.line_reach() + cells);
  if (cells == 0 || in_reach > most_cells_in_reach || rule->has_row_seams || rule->has_col_seams)
    return nullptr;
  return std::make_unique<StreamingVolumeKernel>(context, rule, grid, index, cells);
}

}  // namespace chunkrun
