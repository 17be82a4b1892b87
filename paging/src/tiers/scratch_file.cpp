#include "tiers/scratch_file.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {

ScratchFile::ScratchFile(Failure& failure, const Timeline& timeline, std::filesystem::path folder)
    : folder_(std::move(folder)),
      writer_(failure, Lane::Role::moves, timeline.track("scratch writer")),
      reader_(failure, Lane::Role::works, timeline.track("scratch reader")) {}

int ScratchFile::open_once() {
  if (file_.get() < 0) file_ = open_nameless(folder_);
  return file_.get() < 0 ? errno : 0;
}

void ScratchFile::require(std::int64_t bytes) {
  const std::string need = fmt::format(
      "the grids do not fit the host memory budget, and need {} of scratch space, but {}",
      format_size(bytes), quote(folder_.string()));
  const char* remedy = "Choose another scratch folder, or raise the budget.";
  if (const int code = open_once(); code != 0) {
    throw UsageError(fmt::format("{} cannot be written: {}. {}", need,
                                 std::generic_category().message(code), remedy));
  }
  std::error_code error;
  std::uintmax_t room = std::filesystem::space(folder_, error).available;
  if (!error) room += static_cast<std::uintmax_t>(slots_.bytes());
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0)
    room = std::min<std::uintmax_t>(room, limit.rlim_cur);
  if (room < static_cast<std::uintmax_t>(bytes)) {
    throw UsageError(fmt::format("{} has room for {}. {}", need,
                                 format_size(static_cast<std::int64_t>(room)), remedy));
  }
}

void ScratchFile::fail(const char* action, int code) const {
  throw IoError(fmt::format("cannot {} the scratch file in {}: {}.", action,
                            quote(folder_.string()), std::generic_category().message(code)));
}

BlockRef ScratchFile::write(Block& from, std::int64_t bytes, std::int64_t slot_bytes) {
  if (const int code = open_once(); code != 0) fail("create", code);
  constexpr std::int64_t slots_at_once = 16;
  if (slots_.free_count(slot_bytes) == 0) slots_.add({}, slot_bytes, slots_at_once, slots_.bytes());
  BlockRef slot = slots_.take(slot_bytes);
  submit_copy(writer_, from, *slot, "spill", [this, bytes](Place host, Place file) {
    if (const int code = move_all(pwrite, file_, host.host(), bytes, file.offset); code != 0)
      fail("write", code);
    return nullptr;
  });
  bytes_written_ += bytes;
  return slot;
}

void ScratchFile::read(Block& slot, Block& to, std::int64_t bytes) {
  submit_copy(reader_, slot, to, "read back", [this, bytes](Place file, Place host) {
    if (const int code = move_all(pread, file_, host.host(), bytes, file.offset); code != 0)
      fail("read", code);
    return nullptr;
  });
}

void ScratchFile::mark(Tickets& tickets) {
  tickets.add(writer_.mark());
  tickets.add(reader_.mark());
}

}  // namespace chunkrun
