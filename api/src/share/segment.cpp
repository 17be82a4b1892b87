#include "share/segment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <boost/interprocess/mapped_region.hpp>
#include <boost/interprocess/shared_memory_object.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <thread>

namespace chunkrun::share {
namespace {

namespace ipc = boost::interprocess;
using Object = ipc::shared_memory_object;

constexpr off_t job_byte = 0;
constexpr std::chrono::milliseconds pause(10);

off_t byte_of(std::size_t seat) {
  return static_cast<off_t>(1 + seat);
}

// Users do not share names, so none can take another's.
std::string own_prefix() {
  return fmt::format("chunkrun.{}.", geteuid());
}

std::string object_name(const std::string& name) {
  constexpr std::size_t longest = 128;
  const auto is_plain = [](char letter) {
    return letter == '.' || letter == '-' || is_identifier(std::string{'_', letter});
  };
  if (name.empty() || name.size() > longest || name.starts_with('-') ||
      !std::all_of(name.begin(), name.end(), is_plain)) {
    throw UsageError(
        fmt::format("{} cannot name a shared job. Use up to {} letters, digits, '.', '_' and '-'.",
                    quote(name), longest));
  }
  return own_prefix() + name;
}

int descriptor_of(const Object& object) {
  return object.get_mapping_handle().handle;
}

struct stat facts_of(const Object& object) {
  struct stat facts {};
  fstat(descriptor_of(object), &facts);
  return facts;
}

// Locks of the open file, unlike a process's, exclude within a process too.
bool set_lock(const Object& object, off_t byte, short type) {
  struct flock lock {
    .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
  };
  return fcntl(descriptor_of(object), F_OFD_SETLK, &lock) == 0;
}

bool is_locked(const Object& object, off_t byte) {
  struct flock lock {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
  };
  return fcntl(descriptor_of(object), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// Only whoever has an object's first lock removes it, so its name cannot then change hands.
bool try_to_own(const Object& object) {
  return facts_of(object).st_uid == geteuid() && set_lock(object, job_byte, F_WRLCK) &&
         facts_of(object).st_nlink > 0;
}

void remove_if_dead(const std::string& name) {
  try {
    const Object object(ipc::open_only, name.c_str(), ipc::read_write);
    if (try_to_own(object)) Object::remove(name.c_str());
  } catch (const ipc::interprocess_exception&) {
    // It has gone, or is not this user's.
  }
}

// A name may never be used again, as when it holds a Slurm job's number.
void remove_all_dead() {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm", error)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(own_prefix())) remove_if_dead(name);
  }
}

[[noreturn]] void refuse_absent(const std::string& name, std::string_view detail) {
  throw UsageError(fmt::format(
      "no job of yours on this machine is sharing {}{}. Start one that is shared as {}.",
      label_of(name), detail, name));
}

}  // namespace

std::string label_of(const std::string& name) {
  return quote(fmt::format("shm://{}", name));
}

struct Segment::Memory {
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { remove(); }

  void remove() const {
    // Someone may have removed it, and another job taken the name.
    if (is_owner && facts_of(object).st_nlink > 0) Object::remove(object.get_name());
  }

  Object object;
  ipc::mapped_region region;
  bool is_owner = false;
};

Segment::Segment(const std::string& name, const Description& description)
    : description_(description), memory_(std::make_unique<Memory>()) {
  Header header = header_for(description);
  const RecordNames records = record_names_for(description.status);
  create(name);
  // Without this, a page that /dev/shm has no room for would raise SIGBUS when it is touched.
  const std::int64_t bytes = description.segment_bytes();
  int code = EINTR;
  while (code == EINTR) code = posix_fallocate(descriptor_of(memory_->object), 0, bytes);
  if (code != 0) {
    throw UsageError(fmt::format(
        "cannot take {} of /dev/shm for {}: {}. Make room there, or do not share the job.",
        format_size(bytes), label_of(name), std::generic_category().message(code)));
  }
  map();
  control().records = records;
  control().planes = description.status.planes.value_or(0);
  header.magic = 0;
  control().header = header;
  std::atomic_ref(control().header.magic) = magic;
}

void Segment::create(const std::string& name) {
  const std::string full_name = object_name(name);
  remove_all_dead();
  // Another job that is starting may hold a dead object's lock for a moment, or remove this new
  // one.
  for (int tries = 0; tries < 20; ++tries) {
    try {
      memory_->object =
          Object(ipc::create_only, full_name.c_str(), ipc::read_write, ipc::permissions(0600));
      memory_->is_owner = try_to_own(memory_->object);
      if (memory_->is_owner) return;
    } catch (const ipc::interprocess_exception& error) {
      if (error.get_error_code() != ipc::already_exists_error) {
        throw UsageError(fmt::format("cannot make {} in /dev/shm: {}. Do not share the job.",
                                     label_of(name), error.what()));
      }
    }
    std::this_thread::sleep_for(pause);
    remove_if_dead(full_name);
  }
  throw UsageError(
      fmt::format("{} is in use by a running job. Share the job by another name.", label_of(name)));
}

Segment::Segment(const std::string& name) : memory_(std::make_unique<Memory>()) {
  const auto refuse = [&](std::string_view cause) {
    throw UsageError(fmt::format("cannot attach to {}: {}.", label_of(name), cause));
  };
  try {
    memory_->object = Object(ipc::open_only, object_name(name).c_str(), ipc::read_write);
  } catch (const ipc::interprocess_exception& error) {
    if (error.get_error_code() == ipc::not_found_error) refuse_absent(name, "");
    refuse(error.what());
  }
  if (const struct stat facts = facts_of(memory_->object);
      facts.st_uid != geteuid() || (facts.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    refuse("its memory belongs to another user, or is open to others");
  // A job that has only just made it is given a moment to fill it in.
  const int descriptor = descriptor_of(memory_->object);
  for (int tries = 0; tries < 100; ++tries) {
    std::uint64_t first_word = 0;
    if (pread(descriptor, &first_word, sizeof first_word, 0) > 0 && first_word != 0) break;
    std::this_thread::sleep_for(pause);
  }
  if (!is_job_alive()) refuse_absent(name, ", since the one that was has died");
  std::vector<std::byte> bytes(sizeof(Header));
  bytes.resize(static_cast<std::size_t>(
      std::max<ssize_t>(0, pread(descriptor, bytes.data(), bytes.size(), 0))));
  try {
    description_ = parse_header(bytes, facts_of(memory_->object).st_size);
  } catch (const UsageError& error) {
    refuse(error.what());
  }
  map();
  try {
    description_.status.records = parse_record_names(control().records);
    add_planes(description_, control().planes);
  } catch (const UsageError& error) {
    refuse(error.what());
  }
}

Segment::~Segment() = default;

void Segment::map() {
  try {
    memory_->region = ipc::mapped_region(memory_->object, ipc::read_write, 0,
                                         static_cast<std::size_t>(description_.segment_bytes()));
  } catch (const ipc::interprocess_exception& error) {
    throw UsageError(fmt::format("cannot map shared memory: {}.", error.what()));
  }
}

Control& Segment::control() const {
  return *static_cast<Control*>(memory_->region.get_address());
}

std::byte* Segment::cells(std::size_t seat, std::size_t slot) const {
  return static_cast<std::byte*>(memory_->region.get_address()) +
         description_.cells_offset(seat, slot);
}

void Segment::withdraw() const {
  memory_->remove();
}

bool Segment::is_job_alive() const {
  return is_locked(memory_->object, job_byte);
}

bool Segment::is_taken(std::size_t seat) const {
  return is_locked(memory_->object, byte_of(seat));
}

bool Segment::try_to_take(std::size_t seat) const {
  return set_lock(memory_->object, byte_of(seat), F_WRLCK);
}

void Segment::leave(std::size_t seat) const {
  set_lock(memory_->object, byte_of(seat), F_UNLCK);
}

}  // namespace chunkrun::share
