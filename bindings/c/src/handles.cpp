#include "handles.hpp"

#include <fmt/format.h>

#include <array>
#include <limits>
#include <unordered_map>
#include <utility>

namespace chunkrun::c {
namespace {

struct Entry {
  Kind kind;
  // Null once its manager has been freed.
  std::shared_ptr<void> object;
  const void* manager;
};

struct HandleTable {
  std::mutex mutex;
  std::unordered_map<const void*, Entry> entries;
  // Far from small numbers and from a program's addresses, so that neither passes for a handle.
  std::uintptr_t last = std::numeric_limits<std::uintptr_t>::max() / 4 * 3;
};

// It is never destroyed: at exit the driver may be gone before the managers that were not freed.
HandleTable& handle_table() {
  static HandleTable& table = *new HandleTable;
  return table;
}

thread_local bool is_in_callback = false;

const char* noun_for(Kind kind) {
  constexpr std::array nouns{"set of options", "stencil", "manager", "grid", "store"};
  return nouns.at(static_cast<std::size_t>(kind));
}

Entry& entry_for(HandleTable& table, Kind kind, const void* handle) {
  if (handle == nullptr)
    throw BadHandle(fmt::format("the {} is null. Create it first.", noun_for(kind)));
  const auto found = table.entries.find(handle);
  if (found == table.entries.end())
    throw BadHandle(fmt::format("the {} has been freed, or was never made.", noun_for(kind)));
  if (found->second.kind != kind) {
    throw BadHandle(fmt::format("a {} was given in place of a {}.", noun_for(found->second.kind),
                                noun_for(kind)));
  }
  if (is_in_callback && kind != Kind::options && kind != Kind::stencil)
    throw UsageError(fmt::format("a callback cannot use a {}.", noun_for(kind)));
  return found->second;
}

}  // namespace

void* add_handle(Kind kind, std::shared_ptr<void> object, const void* manager) {
  HandleTable& table = handle_table();
  const std::lock_guard lock(table.mutex);
  // Another thread may have freed it meanwhile.
  if (manager != nullptr) entry_for(table, Kind::manager, manager);
  void* handle = reinterpret_cast<void*>(++table.last);  // NOLINT(performance-no-int-to-ptr)
  table.entries.emplace(handle, Entry{kind, std::move(object), manager});
  return handle;
}

std::shared_ptr<void> find_handle(Kind kind, const void* handle) {
  HandleTable& table = handle_table();
  const std::lock_guard lock(table.mutex);
  const Entry& entry = entry_for(table, kind, handle);
  if (!entry.object)
    throw BadHandle(fmt::format("the {}'s manager has been freed.", noun_for(kind)));
  return entry.object;
}

void free_handle(Kind kind, const void* handle) {
  if (handle == nullptr) return;
  // These go after the lock is released, since a manager waits for its calls and their callbacks.
  std::vector<std::shared_ptr<void>> freed;
  HandleTable& table = handle_table();
  const std::lock_guard lock(table.mutex);
  freed.push_back(entry_for(table, kind, handle).object);
  table.entries.erase(handle);
  if (kind != Kind::manager) return;
  for (auto& [other, entry] : table.entries) {
    if (entry.manager == handle) freed.push_back(std::move(entry.object));
  }
}

InCallback::InCallback() : was_in_one_(std::exchange(is_in_callback, true)) {}

InCallback::~InCallback() {
  is_in_callback = was_in_one_;
}

}  // namespace chunkrun::c
