#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace chunkrun {

/// The base of every exception that chunkrun throws. The message names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// If it ended a run whose grids still have their cells, the step that those are at.
  std::optional<std::int64_t> step() const { return step_; }
  void set_step(std::optional<std::int64_t> step) { step_ = step; }

 private:
  std::optional<std::int64_t> step_;
};

/// A request was refused before any work began, so nothing has changed.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The device's budget cannot hold one window.
class BudgetError : public UsageError {
 public:
  BudgetError(const std::string& message, std::int64_t smallest_budget)
      : UsageError(message), smallest_budget_(smallest_budget) {}

  /// The fewest bytes with which the same request would run.
  std::int64_t smallest_budget() const { return smallest_budget_; }

 private:
  std::int64_t smallest_budget_;
};

/// OpenCL reported a failure.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The device could not provide memory that its budget allows.
class DeviceMemoryError : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// A file could not be read or written after work had begun.
class IoError : public Error {
 public:
  using Error::Error;
};

/// The caller asked for the work to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("stopped on request") {}
};

}  // namespace chunkrun
