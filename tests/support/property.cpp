#include "support/property.hpp"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <chunkrun/core/text.hpp>
#include <cstdlib>
#include <sstream>

namespace chunkrun::test {
namespace {

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return text == nullptr ? otherwise : parse_integer(text).value();
}

}  // namespace

std::int64_t between(std::int64_t low, std::int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

std::string first_fault(int cases, const std::function<std::string()>& trial) {
  rc::detail::TestParams params;
  params.seed = static_cast<std::uint64_t>(setting("CHUNKRUN_TEST_SEED", 1));
  params.maxSuccess = static_cast<int>(setting("CHUNKRUN_TEST_CASES", cases));
  params.disableShrinking = setting("CHUNKRUN_TEST_SHRINK", 1) == 0;
  // RapidCheck describes a case by running it again, which loses a fault that depends on timing.
  std::string last_fault;
  rc::detail::TestListenerAdapter silent;
  const rc::detail::TestResult result = rc::detail::checkTestable(
      [&] {
        const std::string fault = trial();
        if (fault.empty()) return;
        last_fault = fault;
        RC_FAIL(fault);
      },
      rc::detail::TestMetadata{}, params, silent);
  if (result.is<rc::detail::SuccessResult>()) return {};
  if (result.is<rc::detail::FailureResult>())
    return last_fault.empty() ? result.get<rc::detail::FailureResult>().description : last_fault;
  std::ostringstream text;
  rc::detail::printResultMessage(result, text);
  return text.str();
}

}  // namespace chunkrun::test
