#pragma once

#include <flatir/script/evaluate/override.h>
#include <flatir/script/syntax/syntax.h>

#include <deque>

namespace flatir::ir::script {

/// An error with more labels than this is not told of further callers and importers.
inline constexpr std::size_t kMaxLabels = 3;

/// The text and the syntax tree of each file that is being read.
///
/// The lines of each file are numbered on from those of the file before it, so that a `Span` alone
/// says which file it is in. `at` turns one back into a file's name and its own line numbers.
class SourceMap {
 public:
  struct File {
    std::string name;
    std::string_view text;
    std::uint32_t lines_before = 0;
    syntax::Tree tree;
  };

  /// Parses a file, whose text must outlive the map. The first is the main script.
  Result<syntax::Block> add(std::string name, std::string_view text);

  [[nodiscard]] std::size_t size() const { return files_.size(); }
  const File& operator[](std::size_t index) const { return files_[index]; }

  /// A span as its own file counts lines, and the index of that file.
  struct Place {
    std::size_t file;
    Span span;
  };
  [[nodiscard]] Place place_of(Span span) const;
  [[nodiscard]] Location at(Span span) const;
  /// What a span covers, or nothing if that is more than one line.
  [[nodiscard]] std::string text_at(Span span) const;

  /// Code without spans, such as a built-in piece, is placed at `call` while the result lives.
  Override<Span> place_unspanned_code_at(Span call) { return {fallback_, call ? call : fallback_}; }

 private:
  std::deque<File> files_;
  std::size_t lines_ = 0;
  Span fallback_;
};

}  // namespace flatir::ir::script
