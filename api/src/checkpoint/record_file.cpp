#include "checkpoint/record_file.hpp"

#include <chunkrun/core/cell_conversion.hpp>

#include <atomic>
#include "checkpoint/checksum.hpp"

namespace chunkrun {

class RecordFile::Sink final : public TileSink {
 public:
  Sink(std::shared_ptr<RecordFile> file, Record& record, std::shared_ptr<TileSink> cells)
      : file_(std::move(file)), record_(record), cells_(std::move(cells)) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    return record_.block = cells_->begin(grid, type, tile);
  }

  void write(const Box& block, const void* cells) override {
    std::atomic_ref(record_.checksum) += checksum_term(block, cells, file_->type_);
    cells_->write(block, cells);
  }
  bool writes_in_parallel() const override { return cells_->writes_in_parallel(); }

 private:
  std::shared_ptr<RecordFile> file_;
  Record& record_;
  std::shared_ptr<TileSink> cells_;
};

RecordFile::RecordFile(const std::filesystem::path& path, Role role, ElementType type)
    : role_(role),
      type_(type),
      file_(path, role == Role::part ? IfExists::refuse : IfExists::replace) {}

std::shared_ptr<TileSink> RecordFile::add_grid(Record record) {
  const std::lock_guard lock(mutex_);
  Stack& stack = stacks_[record.dataset()];
  if (!stack.dataset) {
    OutputOptions options{.type = type_};
    if (role_ == Role::part) {
      options.leading_sides = {max_grid_side};
      options.growing_axis = 0;
    }
    stack.dataset = file_.add(record.dataset(), std::move(options));
  }
  record.place = stack.length++;
  Record& kept = records_.emplace_back(std::move(record));
  return std::make_shared<Sink>(shared_from_this(), kept, stack.dataset->slice(kept.place));
}

void RecordFile::add_row(const std::string& name, std::int64_t slice, std::int64_t step,
                         const void* samples, std::int64_t count) {
  const std::lock_guard lock(mutex_);
  Record record{.kind = Record::Kind::receivers, .name = name, .slice = slice, .block = {0, count}};
  Stack& stack = stacks_[record.dataset()];
  if (!stack.dataset) {
    stack.dataset = file_.add(record.dataset(), {.type = type_, .growing_axis = 0});
    stack.rows.emplace(stack.dataset->slice(), Shape{max_grid_side, count}, type_);
  }
  if (stack.last == nullptr || stack.last->slice != slice) {
    record.place = stack.length;
    stack.last = &records_.emplace_back(std::move(record));
  }
  const auto* bytes = static_cast<const std::byte*>(samples);
  row_.assign(bytes, bytes + count * size_of(type_));
  canonicalise_nans(row_.data(), type_, count);
  stack.rows->add(row_.data());
  ++stack.length;
  Record& rows = *stack.last;
  rows.step = step;
  ++rows.block.rows;
  rows.checksum = crc_of(row_.data(), std::ssize(row_), static_cast<std::uint32_t>(rows.checksum));
}

std::uint32_t RecordFile::commit(Manifest manifest) {
  const std::lock_guard lock(mutex_);
  for (auto& [path, stack] : stacks_) {
    if (stack.rows) stack.rows->flush();
    if (role_ == Role::part) stack.dataset->truncate(stack.length);
  }
  manifest.records.assign(records_.begin(), records_.end());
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
