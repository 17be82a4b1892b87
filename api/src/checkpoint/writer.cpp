#include "checkpoint/writer.hpp"

namespace chunkrun {

CheckpointWriter::CheckpointWriter(const CheckpointFolder& folder, Manifest base,
                                   std::function<Fingerprint()> fingerprint,
                                   std::int64_t first_part, std::vector<std::string> fields,
                                   ElementType type, std::optional<std::int64_t> planes)
    : folder_(folder),
      manifest_(std::move(base)),
      fingerprint_(std::move(fingerprint)),
      fields_(std::move(fields)),
      type_(type),
      planes_(planes),
      managers_part_(first_part),
      writers_part_(managers_part_) {}

std::shared_ptr<ItemFile> CheckpointWriter::new_file(const std::filesystem::path& path,
                                                     ItemFile::Role role) {
  const std::lock_guard lock(drafts_mutex_);
  if (is_discarded_) throw Cancelled();
  std::erase_if(drafts_, [](const auto& draft) { return draft.expired(); });
  try {
    auto file = std::make_shared<ItemFile>(path, role, type_, planes_);
    drafts_.push_back(file);
    return file;
  } catch (const UsageError& error) {
    // The job is under way, so this is a failure and not a refusal.
    throw IoError(error.what());
  }
}

std::shared_ptr<ItemFile> CheckpointWriter::part(std::int64_t number) {
  const std::lock_guard lock(mutex_);
  if (!parts_.contains(number))
    parts_[number] = new_file(folder_.part(number), ItemFile::Role::part);
  return parts_[number];
}

std::shared_ptr<TileSink> CheckpointWriter::add_snapshot(const std::string& field,
                                                         std::int64_t slice, std::int64_t step) {
  return part(managers_part_)
      ->add_grid({.kind = SavedItem::Kind::snapshot, .name = field, .slice = slice, .step = step});
}

void CheckpointWriter::add_row(const std::string& name, std::int64_t slice, std::int64_t step,
                               const void* samples, std::int64_t count) {
  part(writers_part_)->add_row({SavedItem::Kind::receivers, name, slice, step}, samples, count);
}

void CheckpointWriter::add_value(const std::string& record, std::int64_t slice, std::int64_t step,
                                 double value) {
  part(managers_part_)->add_row({SavedItem::Kind::series, record, slice, step}, &value, 1);
}

void CheckpointWriter::write_fields(RunView& view, std::int64_t slice, ItemFile& file) const {
  for (std::size_t index = 0; index < fields_.size(); ++index) {
    view.hold(index)->write_to(file.add_grid({.name = fields_[index],
                                              .slice = slice,
                                              .step = view.steps_done(),
                                              .converged = view.has_converged(),
                                              .caveat = view.caveat()}));
  }
}

void CheckpointWriter::add_slice(RunView& view, std::int64_t slice) {
  write_fields(view, slice, *part(managers_part_));
}

void CheckpointWriter::save(RunView& view, std::int64_t slice) {
  const Stopwatch watch;
  const auto file = new_file(folder_.current(), ItemFile::Role::checkpoint);
  ++under_way_;
  ++managers_part_;
  // Before its first step, a slice is as its inputs make it.
  if (view.steps_done() > 0) write_fields(view, slice, *file);
  view.then([this, file, slice, step = view.steps_done(), watch] {
    commit(*file, slice, step, watch);
    --under_way_;
  });
}

void CheckpointWriter::save_parts(std::int64_t slice, std::int64_t step) {
  if (parts_.empty()) return;
  ++managers_part_;
  commit(*new_file(folder_.current(), ItemFile::Role::checkpoint), slice, step, Stopwatch());
}

void CheckpointWriter::commit(ItemFile& file, std::int64_t slice, std::int64_t step,
                              const Stopwatch& watch) {
  std::unique_lock lock(mutex_);
  const auto part = parts_.extract(writers_part_++);
  lock.unlock();
  if (part) manifest_.parts[part.key()] = part.mapped()->commit({.slice = slice, .step = step});
  if (manifest_.fingerprint.empty()) manifest_.fingerprint = fingerprint_();
  manifest_.slice = slice;
  manifest_.step = step;
  file.commit(manifest_);
  last_seconds_ = watch.seconds();
  ++report_.written;
  report_.seconds += last_seconds_;
}

void CheckpointWriter::discard_drafts() {
  const std::lock_guard lock(drafts_mutex_);
  is_discarded_ = true;
  for (const std::weak_ptr<ItemFile>& draft : drafts_) {
    if (const auto file = draft.lock()) file->discard();
  }
}

std::optional<double> CheckpointWriter::last_seconds() const {
  const double seconds = last_seconds_;
  return seconds < 0 ? std::nullopt : std::optional(seconds);
}

}  // namespace chunkrun
