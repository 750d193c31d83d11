#include <flatir/script/evaluate/source_map.h>

#include <algorithm>

namespace flatir::ir::script {

Result<syntax::Block> SourceMap::add(std::string name, std::string_view text) {
  // A file has at most one line for each byte and one more, so its lines need not be counted.
  const std::size_t lines_before = std::exchange(lines_, lines_ + text.size() + 1);
  if (!files_.empty() && lines_ > UINT32_MAX)
    return error(Code::Limit, "the scripts are larger than the limit of 4 GiB in all");
  File& file =
      files_.emplace_back(File{std::move(name), text, static_cast<std::uint32_t>(lines_before)});
  file.tree = TRY(syntax::parse(text, file.name, /*spans=*/true, file.lines_before));
  return file.tree.body;
}

SourceMap::Place SourceMap::place_of(Span span) const {
  if (!span) span = fallback_;
  if (files_.size() == 1 || !span) return {0, span};
  const auto file = std::ranges::lower_bound(files_, span.line, {}, &File::lines_before) - 1;
  span.line -= file->lines_before;
  span.end_line -= file->lines_before;
  return {static_cast<std::size_t>(file - files_.begin()), span};
}

Location SourceMap::at(Span span) const {
  const Place place = place_of(span);
  return {files_[place.file].name, place.span};
}

std::string SourceMap::text_at(Span span) const {
  if (!span || span.line != span.end_line) return "";
  const File& file = files_[place_of(span).file];
  const Sources sources{{file.name, std::string(file.text)}};
  const std::string_view line = source_line(sources, at(span)).value_or("");
  return std::string(line.substr(std::min<std::size_t>(span.column - 1, line.size()),
                                 span.end_column - span.column));
}

}  // namespace flatir::ir::script
