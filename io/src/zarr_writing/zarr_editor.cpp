#include "zarr_writing/zarr_editor.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "chunks/chunk_encoder.hpp"
#include "files/copies.hpp"
#include "files/drafts.hpp"
#include "zarr/zarr_file.hpp"
#include "zarr_writing/changed_files.hpp"
#include "zarr_writing/store_lock.hpp"

namespace chunkrun {
namespace zarr {
namespace {

namespace fs = std::filesystem;

class StoreEditor final : public FileEditor {
 public:
  StoreEditor(fs::path path, const fs::path& root)
      : path_(std::move(path)), lock_(root), folder_(std::make_shared<Folder>(root)) {
    version_ = folder_->has("zarr.json") ? 3 : 2;
    remove_draft();
    try {
      folder_->finish_commit({}, {});
    } catch (const IoError&) {
      return;  // Readers are in the way, perhaps. The next commit tries again, and reports it.
    }
  }

  std::shared_ptr<const InputFile> open_file() const override { return file_in(folder_, path_); }
  fs::path scratch_folder() const override { return folder_->root() / work_folder; }
  bool readers_keep_their_cells() const override { return false; }

  EditUnit unit_of(const Variable& variable) const override try {
    const ArrayFormat array = stored_format(variable.path);
    for (const ChunkFilter& filter : array.filters) {
      if (!can_encode(filter))
        throw UsageError(fmt::format("{} is stored with the codec {}, which chunkrun cannot write.",
                                     variable.label, quote(describe_filters({filter}))));
    }
    return {array.chunk, array.fill.value_or(0)};
  } catch (const ReadFailure& failure) {
    throw UsageError(fmt::format("cannot read {}: {}.", variable.label, failure.what()));
  }

  void check_new(const NewArray& array) const override {
    std::error_code error;
    if (!fs::equivalent(path_, folder_->root(), error))
      throw UsageError(fmt::format("to add an array, open the whole store, {}.",
                                   quote(folder_->root().string())));
    const std::string& name = array.layout.path;
    if (const std::string fault = fault_in_path(name); !fault.empty())
      throw UsageError(fmt::format("{} cannot be an array, since {}.", quote(name), fault));
    // Whatever is there would pass for its chunks.
    const fs::path folder = folder_->root() / key_in(name, "");
    if (fs::exists(fs::symlink_status(folder.parent_path(), error)) && !is_node(folder) &&
        !(fs::is_directory(folder, error) && fs::is_empty(folder, error)))
      throw UsageError(
          fmt::format("{} cannot be an array, since something else has its name.", quote(name)));
  }

  void check_attribute(const std::string& name) const override {
    if (name.empty() || is_bookkeeping(name) || (version_ == 2 && name == "_FillValue"))
      throw UsageError(
          fmt::format("the attribute {} cannot be changed in Zarr {}.", quote(name), version_));
  }

  void commit(const Edits& edits, const EditLimits& limits, bool& is_made) override {
    folder_->require_unchanged();
    folder_->finish_commit(limits.patience, limits.stop);
    remove_draft();
    const std::shared_ptr<void> tidy(nullptr, [this](void*) {
      std::error_code ignored;
      fs::remove_all(folder_->root() / draft_key(), ignored);
    });
    Journal journal;
    for (const std::string& name : edits.removed) journal.removed.push_back(key_in(name, ""));
    for (const auto& [name, changed] : edits.cells) {
      const bool is_new = edits.added.contains(name);
      draft_changed_files(*folder_, name,
                          is_new ? new_format(edits.added.at(name)) : stored_format(name), is_new,
                          changed, limits, journal);
    }
    std::size_t number = journal.next_number();
    for (const auto& [key, document] : changed_documents(edits)) {
      if (document.is_null()) continue;
      const std::string name = std::to_string(journal.put[key] = number++);
      write_draft(name, document);
      copy_access(folder_->root() / key, folder_->root() / draft_key(name));
    }
    write_draft(journal_name, journal.document());
    std::vector<fs::path> drafts{folder_->root() / draft_key(journal_name),
                                 folder_->root() / draft_key()};
    for (const auto& entry : journal.put)
      drafts.push_back(folder_->root() / draft_key(std::to_string(entry.second)));
    require_written(sync_paths(drafts), path_);
    if (limits.stop.stop_requested()) throw Cancelled();
    folder_->commit(journal, limits.patience, limits.stop, is_made);
  }

 private:
  void remove_draft() const {
    std::error_code error;
    fs::remove_all(folder_->root() / draft_key(), error);
    require_written(error.value(), path_);
  }

  void write_draft(std::string_view name, const Json& document) const {
    const std::string text = text_of(document);
    if (name != journal_name && std::ssize(text) > most_document_bytes)
      throw UsageError(
          cannot_write(path_, "a file of its metadata would be over the limit of 16 MiB"));
    require_written(
        write_into(folder_->root() / draft_key(name), 0, std::as_bytes(std::span(text))), path_);
  }

  ArrayFormat stored_format(const std::string& name) const {
    std::optional<Json> document = folder_->document(key_in(name, "zarr.json"));
    if (!document) document = folder_->document(key_in(name, ".zarray"));
    return parse_array(document.value_or(Json()), {});
  }

  ArrayFormat new_format(const NewArray& added) const {
    ArrayFormat array = format_for_new(added.layout, version_);
    array.dimensions = added.dimensions;
    // In version 2, xarray takes any fill value for missing.
    if (version_ == 2 && !added.marks_missing) array.fill.reset();
    return array;
  }

  // Adds the committed one to those that change, unless it is among them.
  Json& document_to_change(Documents& documents, const std::string& key) const {
    if (!documents.contains(key)) documents[key] = folder_->document(key).value_or(Json::object());
    return documents.at(key);
  }

  Documents changed_documents(const Edits& edits) const {
    Documents documents;
    for (const std::string& name : edits.removed) {
      for (const char* file :
           version_ == 2 ? std::vector{".zarray", ".zattrs"} : std::vector{"zarr.json"})
        documents[key_in(name, file)] = nullptr;
    }
    for (const auto& [name, added] : edits.added) {
      for (fs::path group = fs::path(name).parent_path(); group != "/";
           group = group.parent_path()) {
        if (edits.removed.contains(group) ||
            !folder_->has(key_in(group.string(), version_ == 2 ? ".zgroup" : "zarr.json")))
          describe_group(documents, group, version_, {});
      }
      const ArrayLayout& layout = added.layout;
      describe_array(documents, name, new_format(added),
                     added.marks_missing
                         ? Attributes{fill_attribute(layout.background, layout.type)}
                         : Attributes{});
    }
    for (const auto& [name, changes] : edits.attributes) {
      Json& document = document_to_change(documents, attributes_key(name, version_));
      const std::optional<ElementType> type =
          member(document, "node_type") == "array" && version_ == 3 ? parse_array(document, {}).type
                                                                    : std::nullopt;
      Json& object = version_ == 2 ? document : document["attributes"];
      if (!object.is_object()) object = Json::object();
      for (const auto& [attribute, value] : changes) {
        object.erase(attribute);
        if (value) put_attribute(object, *value, type);
      }
    }
    update_consolidated(documents);
    return documents;
  }

  // Any group above a changed document may hold a copy of it.
  void update_consolidated(Documents& documents) const {
    std::set<std::string> groups;
    for (const auto& entry : documents) {
      for (fs::path group = "/" + entry.first; group != "/";)
        groups.insert(group = group.parent_path());
    }
    const Documents changed = documents;
    for (const std::string& group : groups) {
      const std::string key = key_in(group, version_ == 2 ? ".zmetadata" : "zarr.json");
      if (changed.contains(key_in(group, ".zarray"))) continue;
      Json document =
          changed.contains(key) ? changed.at(key) : folder_->document(key).value_or(Json());
      if (!member(version_ == 2 ? document : member(document, "consolidated_metadata"), "metadata")
               .is_object())
        continue;
      consolidate((version_ == 2 ? document : document["consolidated_metadata"])["metadata"], group,
                  version_, changed);
      documents[key] = std::move(document);
    }
  }

  fs::path path_;
  StoreLock lock_;
  std::shared_ptr<Folder> folder_;
  int version_ = 3;
};

}  // namespace
}  // namespace zarr

std::unique_ptr<FileEditor> open_zarr_editor(const std::filesystem::path& path) try {
  return std::make_unique<zarr::StoreEditor>(path, zarr::root_of(path));
} catch (const ReadFailure& failure) {
  throw UsageError(fmt::format("cannot read {}: {}.", quote(path.string()), failure.what()));
}

}  // namespace chunkrun
