#pragma once

#include "editing/staged_units.hpp"

namespace chunkrun {

/// A file with its edits, read as if they were committed. Readers keep the cells that they were
/// opened on. Thread-safe. An edit that throws changes nothing.
class EditedFile final : public InputFile, public std::enable_shared_from_this<EditedFile> {
 public:
  /// Fills `cells`, without gaps, with that part of a selection's places. Thread-safe.
  using Supply = std::function<void(const Selection& places, std::byte* cells)>;

  /// With no editor it is read-only.
  EditedFile(std::shared_ptr<const InputFile> committed, std::unique_ptr<FileEditor> editor,
             EditLimits limits);

  std::string format() const override;
  Attributes attributes() const override { return group_attributes("/"); }
  Attributes group_attributes(const std::string& name) const override;
  std::vector<std::string> variable_paths() const override;
  std::shared_ptr<const Variable> open(const std::string& name) const override;
  bool is_group(const std::string& name) const override;

  /// `array` is from open(). Steps may have either sign.
  void read(const Variable& array, const Selection& selection, std::byte* cells) const;
  void write(const Variable& array, const Selection& selection, const Supply& supply);
  void fill(const Variable& array, const Selection& selection, std::uint64_t bits);
  /// Takes back what `writes` has done to the array, if it throws.
  void write_as_one(const Variable& array, const std::function<void()>& writes);

  void add(const NewArray& array);
  void remove(const Variable& array);
  void edit_attribute(const std::string& owner, const std::string& name,
                      std::optional<Attribute> value);

  /// If it throws, either the edits are still here or the message says that they are committed.
  void commit();
  void discard();
  /// Discards, and lets another writer in.
  void close();

 private:
  class Array;

  FileEditor& editor() const;
  std::shared_ptr<const Variable> committed_array(const std::string& name) const;
  StagedArray staged_or_bare(const Variable& array) const;
  StagedArray& staged_for_writing(const Variable& array);
  CellReader* committed_reader(const Variable& array) const;
  std::unique_ptr<CellReader> snapshot_of(const Variable& array, const Selection& wanted,
                                          std::int64_t most_cache_bytes) const;
  void write_units(const Variable& array, const Selection& selection, const Supply& supply,
                   std::optional<std::uint64_t> uniform);
  void keep_for_snapshots();

  mutable std::recursive_mutex mutex_;
  std::shared_ptr<const InputFile> committed_;
  std::unique_ptr<FileEditor> editor_;
  EditLimits limits_;
  /// All but its cells.
  Edits edits_;
  std::map<std::string, StagedArray> staged_;
  std::map<std::string, std::shared_ptr<StagingFile>> staging_files_;
  mutable std::multimap<std::string, std::weak_ptr<Snapshot>> snapshots_;
  /// That of the array that was used last.
  mutable std::pair<std::string, std::unique_ptr<CellReader>> reader_;
};

}  // namespace chunkrun
