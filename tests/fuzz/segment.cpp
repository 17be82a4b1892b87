#include <cstring>

#include "fuzz_target.hpp"
#include "share/layout.hpp"

namespace chunkrun::test {

// The input is a header's numbers, its fields' names, a NUL and its devices' names. The names'
// padding is added here, since it would be nearly all of the input.
void fuzz(std::string_view input) {
  allowing_refusal(
      [&] { share::parse_header(std::as_bytes(std::span(input)), std::ssize(input)); });

  share::RecordNames records{};
  input.copy(records.data(), records.size());
  allowing_refusal([&] {
    require(share::parse_record_names(records).size() <= share::most_records, "the records fit");
  });

  share::Header header{};
  const std::size_t numbers =
      input.copy(reinterpret_cast<char*>(&header), offsetof(share::Header, fields));
  input.remove_prefix(numbers);
  const std::size_t end = std::min(input.find('\0'), input.size());
  input.substr(0, end).copy(header.fields.data(), header.fields.size());
  input.substr(std::min(end + 1, input.size())).copy(header.devices.data(), header.devices.size());
  const share::Description sized{.slot_bytes = header.slot_bytes % (2 * share::most_slot_bytes)};
  allowing_refusal([&] {
    const share::Description description =
        share::parse_header(std::as_bytes(std::span(&header, 1)), sized.segment_bytes());
    require(description.segment_bytes() <= sized.segment_bytes(), "the slots lie in the segment");
    require(description.status.shape.cells() > 0, "a grid has cells");
    for (const DeviceStatistics& device : description.status.statistics.devices)
      require(printable(device.name) == device.name, "a device's name is printable");
  });
}

}  // namespace chunkrun::test
