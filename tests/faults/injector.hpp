#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

/// Makes calls to OpenCL and to the system fail. The test binary defines those calls itself and
/// passes them on, so that the product and libhdf5 need no hooks.
namespace chunkrun::test {

enum class Call {
  allocate,  ///< A buffer, queue or kernel.
  enqueue,
  complete,  ///< A command that was accepted, and fails later.
  open,
  read,
  write,
  spill,
  read_back,
  sync,
  rename,
};

struct Fault {
  Call call;
  /// Counted from 1.
  std::int64_t nth = 1;
  /// Whether all later calls of that kind fail too.
  bool lasts = false;
};

/// A device with less memory than it may claim.
struct SmallDevice {
  enum class Tells { at_creation, at_first_use, at_completion };

  std::int64_t free_bytes = 0;
  std::int64_t max_buffer_bytes = 0;
  Tells tells = Tells::at_creation;
};

struct Trouble {
  /// Only files in here fail. Those in its `scratch` are spills.
  std::filesystem::path folder;
  std::optional<Fault> fault;
  std::optional<SmallDevice> device;
};

/// The trouble lasts as long as this does. There is one at a time.
class Injector {
 public:
  explicit Injector(Trouble trouble);
  ~Injector();
  Injector(const Injector&) = delete;
  Injector& operator=(const Injector&) = delete;

  /// Whether any call was made to fail.
  bool has_fired() const;
  /// The buffers, queues, kernels and events that were made and not released.
  std::int64_t live_objects() const;
  /// The kernels that were let go before their last launch was complete.
  std::int64_t kernels_released_early() const;
  /// The most kernels that were held at once.
  std::int64_t most_kernels() const;
  /// The launches that were made while the one before, on another queue, was incomplete.
  std::int64_t overlapping_launches() const;
  /// The descriptors that are open on the folder's files.
  std::int64_t open_files() const;
};

}  // namespace chunkrun::test
