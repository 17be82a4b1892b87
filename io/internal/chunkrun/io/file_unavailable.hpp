#pragma once

#include <chunkrun/core/error.hpp>

namespace chunkrun {

/// The system would not open a file that is there, as for a lock, a permission or a limit. That
/// says nothing against its contents.
class FileUnavailable : public UsageError {
 public:
  using UsageError::UsageError;
};

}  // namespace chunkrun
