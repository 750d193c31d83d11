#include <flatir/cli/json.h>

#include <nlohmann/json.hpp>

namespace flatir::cli {
namespace {

using Json = nlohmann::ordered_json;

/// The fields that every line has.
Json message_object(std::string_view severity, std::string_view message) {
  return {{"severity", severity},
          {"message", message},
          {"labels", Json::array()},
          {"notes", Json::array()}};
}

Json label_object(const Label& label, const Sources& sources) {
  const auto& [file, span] = label.location;
  Json object{{"file", file},
              {"line", span.line},
              {"column", span.column},
              {"end_line", span.end_line},
              {"end_column", span.end_column},
              {"text", label.text}};
  if (const auto line = source_line(sources, label.location)) object["source"] = *line;
  return object;
}

std::string one_line(const Json& object) {
  // With only ASCII, a reader cannot take a character such as U+2028 for the end of the line.
  return object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace

std::string to_json(const Diagnostic& diagnostic, const Sources& sources) {
  Json object = message_object(diagnostic.severity == Severity::Error ? "error" : "warning",
                               diagnostic.message);
  for (const Label& label : diagnostic.labels)
    object["labels"].push_back(label_object(label, sources));
  object["notes"] = diagnostic.notes;
  object["code"] = to_string(diagnostic.code);
  if (!diagnostic.error_kind.empty()) object["kind"] = diagnostic.error_kind;
  if (diagnostic.finding) {
    object["kind"] = diagnostic.finding->kind;
    object["name"] = diagnostic.finding->name;
    object["count"] = diagnostic.finding->count;
  }
  if (diagnostic.seed) object["seed"] = *diagnostic.seed;
  if (!diagnostic.hint.empty()) object["help"] = diagnostic.hint;
  return one_line(object);
}

std::string note_to_json(std::string_view message) {
  return one_line(message_object("note", message));
}

}  // namespace flatir::cli
