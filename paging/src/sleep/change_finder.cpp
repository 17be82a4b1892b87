#include "sleep/change_finder.hpp"

#include <fmt/format.h>

#include <bit>
#include <chunkrun/core/device_words.hpp>
#include <paging_kernels.hpp>

namespace chunkrun {
namespace {

constexpr std::int64_t blocks_in_side = 8;

std::int64_t lanes_on(DeviceTier& device) {
  return device.context().device().kind == DeviceKind::cpu ? 1 : 32;
}

cl_int4 as_argument(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t d) {
  return {{static_cast<cl_int>(a), static_cast<cl_int>(b), static_cast<cl_int>(c),
           static_cast<cl_int>(d)}};
}

}  // namespace

Shape ChangeFinder::block() const {
  const Shape tile = setup_.work.tiling.tile();
  return {ceil_div(tile.rows, blocks_in_side), ceil_div(tile.cols, blocks_in_side)};
}

cl_kernel ChangeFinder::kernel_for(DeviceTier& device) {
  cl::Kernel& kernel = kernels_[device.index()];
  if (!kernel) {
    kernel =
        device.context().make_kernel(fmt::format("#define LANES {}\n{}", lanes_on(device),
                                                 embedded_text(paging_kernels, "find_changes")),
                                     "", "find_changes");
  }
  return kernel.get();
}

void ChangeFinder::examine(const WindowStepper& stepper, const Window& window) {
  const Workload& work = setup_.work;
  DeviceTier& device = stepper.device();
  Examined& examined = examined_.emplace_back(Examined{work.tiling.pieces(window.core)});
  examined.words.assign(examined.tiles.size(), ~std::uint64_t{0});
  // Ragged tiles can be more than the buffer allows for. They then all count as changed.
  if (std::ssize(examined.words) > setup_.prepared.words.changes) return;
  const std::int64_t wide = work.cell().bytes() / 4;
  const Box core = window.core.relative_to(window.extent);
  const Shape tile = work.tiling.tile();
  examined.read = device.compute().submit(
      {},
      [=, this, &device, kernel = kernel_for(device), buffers = stepper.buffers(),
       pitch = stepper.pitch(), words = std::span(examined.words)] {
        cl_command_queue queue = device.compute().queue();
        cl_mem marks = setup_.side_buffers[device.index()].changes.get();
        cl::clear_words(queue, marks, std::ssize(words));
        // A field that is only written follows from the others.
        for (std::size_t field = 0; field < buffers.after.size(); ++field) {
          if (buffers.after[field] == nullptr || !setup_.work.footprint.fields[field].read)
            continue;
          cl::Arguments(kernel)
              .add(buffers.before[field]->buffer.get())
              .add(buffers.after[field]->buffer.get())
              .add(pitch * wide)
              .add(as_argument(core.top, core.left * wide, core.bottom, core.right * wide))
              .add(as_argument(tile.rows, tile.cols * wide, block().rows, block().cols * wide))
              .add(static_cast<cl_int>(ceil_div(core.cols(), tile.cols)))
              .add(marks);
          cl::launch(queue, kernel, {std::ssize(words) * blocks_in_side * blocks_in_side, 1},
                     {lanes_on(device), 1});
        }
        return cl::read_words(queue, marks, words);
      },
      "find changes");
}

std::vector<std::pair<std::size_t, Box>> ChangeFinder::collect(RunGuard& guard) {
  for (const Examined& examined : examined_) examined.read.wait();
  guard.check();
  std::vector<std::pair<std::size_t, Box>> changes;
  for (const Examined& examined : examined_) {
    for (std::size_t i = 0; i < examined.tiles.size(); ++i) {
      const auto rows = static_cast<std::uint8_t>(examined.words[i]);
      const auto cols = static_cast<std::uint8_t>(examined.words[i] >> 8);
      if (rows == 0) continue;
      const Box tile = setup_.work.tiling.box(examined.tiles[i].tile);
      const Box blocks{std::countr_zero(rows) * block().rows, std::countr_zero(cols) * block().cols,
                       std::bit_width(rows) * block().rows, std::bit_width(cols) * block().cols};
      changes.emplace_back(examined.tiles[i].tile,
                           blocks.moved({tile.top, tile.left}).clipped(tile));
    }
  }
  examined_.clear();
  return changes;
}

}  // namespace chunkrun
