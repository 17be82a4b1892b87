#include "checkpoint/item_file.hpp"

#include <atomic>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/io/volumes.hpp>

#include "checkpoint/checksum.hpp"

namespace chunkrun {

class ItemFile::Sink final : public TileSink {
 public:
  Sink(std::shared_ptr<ItemFile> file, SavedItem& item, std::shared_ptr<TileSink> cells)
      : file_(std::move(file)), item_(item), cells_(std::move(cells)) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    return item_.block = cells_->begin(grid, type, tile);
  }

  Shape begin_volume(Shape grid, std::int64_t depth, ElementType type, Shape tile) override {
    depth_ = depth;
    return item_.block = cells_->begin_volume(grid, depth, type, tile);
  }
  void write(const Box& block, const void* cells) override {
    std::atomic_ref(item_.checksum) += checksum_term(block, cells, {file_->type_, depth_});
    cells_->write(block, cells);
  }
  bool writes_in_parallel() const override { return cells_->writes_in_parallel(); }

 private:
  std::shared_ptr<ItemFile> file_;
  SavedItem& item_;
  std::shared_ptr<TileSink> cells_;
  std::int64_t depth_ = 1;
};

ItemFile::ItemFile(const std::filesystem::path& path, Role role, ElementType type,
                   std::optional<std::int64_t> planes)
    : role_(role),
      type_(type),
      planes_(planes),
      file_(path, role == Role::part ? IfExists::refuse : IfExists::replace) {}

std::shared_ptr<TileSink> ItemFile::add_grid(SavedItem item) {
  const std::lock_guard lock(mutex_);
  Stack& stack = stacks_[item.dataset()];
  if (!stack.dataset) {
    OutputOptions options{.type = type_};
    if (role_ == Role::part) {
      options.leading_sides = {max_grid_side};
      options.growing_axis = 0;
    }
    if (planes_) options.leading_sides.push_back(*planes_);
    stack.dataset = file_.add(item.dataset(), std::move(options));
  }
  item.place = stack.length++;
  SavedItem& kept = items_.emplace_back(std::move(item));
  const auto slice = [dataset = stack.dataset, first = kept.place * planes_.value_or(1)](
                         std::int64_t plane) { return dataset->slice(first + plane); };
  return std::make_shared<Sink>(shared_from_this(), kept,
                                planes_ ? sink_by_planes(slice) : slice(0));
}

void ItemFile::add_row(SavedItem item, const void* cells, std::int64_t count) {
  const std::lock_guard lock(mutex_);
  const ElementType type = item.type_in(type_);
  const std::int64_t step = item.step;
  Stack& stack = stacks_[item.dataset()];
  if (!stack.dataset) {
    stack.dataset = file_.add(item.dataset(), {.type = type, .growing_axis = 0});
    stack.rows.emplace(stack.dataset->slice(), Shape{max_grid_side, count}, type);
  }
  if (stack.last == nullptr || stack.last->slice != item.slice) {
    item.block = {0, count};
    item.place = stack.length;
    stack.last = &items_.emplace_back(std::move(item));
  }
  const auto* bytes = static_cast<const std::byte*>(cells);
  row_.assign(bytes, bytes + count * size_of(type));
  canonicalise_nans(row_.data(), type, count);
  stack.rows->add(row_.data());
  ++stack.length;
  SavedItem& rows = *stack.last;
  rows.step = step;
  ++rows.block.rows;
  rows.checksum = crc_of(row_.data(), std::ssize(row_), static_cast<std::uint32_t>(rows.checksum));
}

std::uint32_t ItemFile::commit(Manifest manifest) {
  const std::lock_guard lock(mutex_);
  for (auto& [path, stack] : stacks_) {
    if (stack.rows) stack.rows->flush();
    if (role_ == Role::part) stack.dataset->truncate(stack.length);
  }
  manifest.has_volumes = planes_.has_value();
  manifest.items.assign(items_.begin(), items_.end());
  const std::string text = text_of(manifest);
  // A file's attributes come with a dataset, and the checksums are known only now.
  OutputOptions options;
  options.metadata.file_attributes.push_back({std::string(manifest_attribute), text});
  const auto step = file_.add(std::string(step_dataset), std::move(options))->slice();
  step->begin({1, 1}, ElementType::int64, {1, 1});
  step->write(Box::of({1, 1}), &manifest.step);
  file_.commit();
  return crc_of(text);
}

}  // namespace chunkrun
