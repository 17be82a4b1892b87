#include <fmt/format.h>

#include <built_in_stencils.hpp>
#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/stencil.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <cstdio>
#include <retired_stencils.hpp>
#include <system_error>

#include "language/program.hpp"

namespace chunkrun {
namespace {

std::string read_stencil_file(const std::string& path) {
  const Stream file = open_to_read(path.c_str());
  if (!file && errno == ENOENT) {
    const std::vector<std::string> names = Stencil::built_in_names();
    throw UsageError(
        fmt::format("{} is neither a file nor a built-in stencil. The built-ins are {}.{}",
                    quote(path), quote_all(names), suggestion(path, names)));
  }
  // One byte past the limit is enough for the parser to refuse it.
  std::string text(limits::text_bytes + 1, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    throw UsageError(fmt::format("cannot read the stencil {}: {}.", quote(path),
                                 std::generic_category().message(errno)));
  }
  if (text.find('\0') != std::string::npos) {
    throw UsageError(
        fmt::format("the stencil {} is not plain text. Save it as UTF-8.", quote(path)));
  }
  return text;
}

}  // namespace

std::vector<std::string> Stencil::built_in_names() {
  std::vector<std::string> names;
  names.reserve(built_in_stencils.size());
  for (const EmbeddedFile& file : built_in_stencils) names.emplace_back(file.name);
  return names;
}

Stencil Stencil::load(const std::string& name_or_path) {
  const std::string_view built_in = embedded_text(built_in_stencils, name_or_path);
  if (!built_in.empty()) return Stencil(std::string(built_in), name_or_path);
  Stencil stencil(read_stencil_file(name_or_path), printable(name_or_path));
  stencil.file_ = name_or_path;
  return stencil;
}

std::vector<Stencil> retired_forms_of(const Stencil& stencil) {
  std::vector<Stencil> forms;
  if (embedded_text(built_in_stencils, stencil.origin()) != stencil.text()) return forms;
  for (const EmbeddedFile& file : retired_stencils) {
    if (file.name == stencil.origin())
      forms.push_back(Syntax::with_text(stencil, std::string(file.text)));
  }
  return forms;
}

}  // namespace chunkrun
