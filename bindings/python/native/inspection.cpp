#include "keywords.hpp"
#include "module.hpp"

namespace chunkrun::python {
namespace {

DrawOptions draw_options(const Keywords& keywords) {
  DrawOptions options{.title = keywords.text("title"),
                      .units = keywords.text("units"),
                      .colormap = keywords.parsed("colormap", parse_choice<Colormap>),
                      .range = keywords.parsed("range", parse_colour_range),
                      .longest_side = keywords.get<std::int64_t>("longest_side"),
                      .if_exists = keywords.if_exists()};
  if (const auto pixels = keywords.get<std::pair<std::int64_t, std::int64_t>>("pixels"))
    options.size = Shape{pixels->second, pixels->first};
  return options;
}

}  // namespace

void bind_inspection(nb::module_& module) {
  using Spec = Owned<DatasetSpec>;
  module.def(
      "info",
      [](const Spec& spec, const Call& call) {
        const FileInfo info = list_datasets(*spec);
        std::ranges::for_each(info.warnings, call.on_warning());
        return json_of(spec->file, info);
      },
      WithoutGil());
  module.def("stats", [](const Spec& spec, const nb::dict& given, const Call& call) {
    const ReadOptions reading = Keywords(given).reading(call);
    return without_gil([&] { return json_of(summarize(*spec, reading)); });
  });
  module.def(
      "plot", [](const Spec& spec, nb::handle path, const nb::dict& given, const Call& call) {
        const Keywords keywords(given);
        const std::filesystem::path file = text_of(path);
        const DrawOptions options = draw_options(keywords);
        const ReadOptions reading = keywords.reading(call);
        return without_gil([&] { return json_of(file, draw(*spec, file, options, reading)); });
      });
}

}  // namespace chunkrun::python
