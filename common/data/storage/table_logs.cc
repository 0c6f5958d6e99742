#include "common/data/storage/table_logs.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "arrow/util/uri.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/any_path.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxLogBytes = int64_t{1} << 30;
constexpr std::string_view kCompact = ".compact";

// Matches v3.metadata.json and 00003-UUID.gz.metadata.json. It also matches
// manifests and their lists, which may fill a listing that is cut short.
bool IsIcebergMetadata(std::string_view name) {
  if (absl::ConsumeSuffix(&name, ".avro")) {
    return name.starts_with("snap-") || name.ends_with("-m0");
  }
  name = absl::StripSuffix(name, ".gz");
  if (!absl::ConsumeSuffix(&name, ".metadata.json")) return false;
  return std::ranges::all_of(
      absl::StripPrefix(absl::StripSuffix(name, ".gz"), "v"),
      [](char c) { return absl::ascii_isxdigit(c) || c == '-'; });
}

absl::Status TableError(const fs::path& marker, std::string_view format) {
  return BadInput(
      "%s marks %s table, whose files include rows that were deleted or "
      "replaced; write the table out as plain Parquet, to a folder outside it",
      Printable(marker.string()), format);
}

absl::Status SinkError(const fs::path& log, std::string_view cause) {
  return BadInput(
      "%s, the log of a Spark streaming sink, %s, so abandoned files cannot be "
      "told from committed ones; write the data out as plain Parquet",
      Printable(log.string()), cause);
}

// Picks the files of a sink's log that must be read. There is one for each
// batch, named by its number, and one that ends in .compact repeats all before
// it.
absl::StatusOr<std::vector<std::string>> CurrentBatches(
    const fs::path& log, const std::vector<std::string>& names) {
  std::set<int64_t> numbers;
  int64_t compact = -1;
  for (const std::string& name : names) {
    int64_t number = 0;
    if (!absl::SimpleAtoi(absl::StripSuffix(name, kCompact), &number)) continue;
    numbers.insert(number);
    if (name.ends_with(kCompact)) compact = std::max(compact, number);
  }
  if (numbers.empty()) return SinkError(log, "has no batch");
  std::vector<std::string> batches;
  for (int64_t number = std::max<int64_t>(compact, 0);
       number <= *numbers.rbegin(); ++number) {
    if (!numbers.contains(number))
      return SinkError(log, absl::StrCat("lacks batch ", number));
    batches.push_back(absl::StrCat(number, number == compact ? kCompact : ""));
  }
  return batches;
}

// A batch is a line with its version, and then a line of JSON for each file
// that it adds or removes. Returns false if `text` is not of that form.
bool ApplyBatch(std::string_view text, std::set<std::string>& paths) try {
  if (!absl::ConsumePrefix(&text, "v1")) return false;
  for (const std::string_view line :
       absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const auto entry = nlohmann::json::parse(line);
    std::string path =
        arrow::util::UriUnescape(entry.at("path").get<std::string>());
    if (entry.value("action", "add") == "add") {
      paths.insert(std::move(path));
    } else {
      paths.erase(path);
    }
  }
  return true;
} catch (const nlohmann::json::exception&) {
  return false;
}

}  // namespace

absl::StatusOr<bool> IsDeltaTable(FileTree& tree, const fs::path& folder) {
  ABSL_ASSIGN_OR_RETURN(const auto log, tree.Peek(folder / "_delta_log", 0));
  return log.has_value();
}

absl::StatusOr<bool> TableLogs::IsCommitted(const std::string& file) {
  // A link may lead into a table, and a partition may be a link out of one. So
  // check the path both as it is written and as it resolves.
  std::vector<fs::path> routes = {file};
  if (std::error_code error; !HasScheme(file)) {
    routes[0] = fs::absolute(file, error).lexically_normal();
    if (fs::path real = fs::canonical(file, error); !error && real != routes[0])
      routes.push_back(std::move(real));
  }
  for (const fs::path& path : routes) {
    ABSL_ASSIGN_OR_RETURN(const Sink* sink, SinkAround(path.parent_path()));
    if (!sink) continue;
    // The log has absolute paths, and the sink may have been moved since. So
    // compare only the part below it.
    const std::string inside = path.string().substr(sink->root_length);
    const auto [first, last] = sink->files.equal_range(path.filename());
    if (std::none_of(first, last, [&](const auto& written) {
          return written.second.ends_with(inside);
        }))
      return false;
  }
  return true;
}

absl::StatusOr<const TableLogs::Sink*> TableLogs::SinkAround(
    const fs::path& folder) {
  if (const auto found = seen_.find(folder); found != seen_.end())
    return found->second;
  const std::string name = folder.string();
  const std::optional<StoreUrl> url = ParseStoreUrl(name);
  // In hdfs:///data, the parent of the first folder would be no URL.
  const bool is_top = !url                     ? !folder.has_relative_path()
                      : url->authority.empty() ? url->path.rfind('/') == 0
                                               : url->path.empty();
  const Sink* outer = nullptr;
  if (!is_top) {
    ABSL_ASSIGN_OR_RETURN(outer, SinkAround(folder.parent_path()));
  }
  ABSL_RETURN_IF_ERROR(CheckNoTable(folder));
  ABSL_ASSIGN_OR_RETURN(const Sink* own, ReadSink(folder));
  return seen_[name] = own ? own : outer;
}

absl::Status TableLogs::CheckNoTable(const fs::path& folder) {
  ABSL_ASSIGN_OR_RETURN(const bool is_delta, IsDeltaTable(tree_, folder));
  if (is_delta) {
    return BadInput(
        "%s is a Delta Lake table, whose files include rows that were deleted "
        "or replaced; name just that folder, from a machine that can read its "
        "log",
        Printable(folder.string()));
  }
  ABSL_ASSIGN_OR_RETURN(const auto hudi, tree_.Peek(folder / ".hoodie", 0));
  if (hudi) return TableError(folder / ".hoodie", "a Hudi");
  ABSL_ASSIGN_OR_RETURN(const auto names,
                        tree_.Peek(folder / "metadata", 1000));
  if (!names) return absl::OkStatus();
  const auto found = std::ranges::find_if(*names, IsIcebergMetadata);
  return found == names->end()
             ? absl::OkStatus()
             : TableError(folder / "metadata" / *found, "an Iceberg");
}

absl::StatusOr<const TableLogs::Sink*> TableLogs::ReadSink(
    const fs::path& folder) {
  const fs::path log = folder / "_spark_metadata";
  ABSL_ASSIGN_OR_RETURN(const auto names, tree_.Peek(log, SIZE_MAX));
  if (!names) return nullptr;
  ABSL_ASSIGN_OR_RETURN(const auto batches, CurrentBatches(log, *names));
  std::set<std::string> paths;
  for (const std::string& batch : batches) {
    ABSL_ASSIGN_OR_RETURN(const std::string text,
                          ReadAnywhere(log / batch, kMaxLogBytes));
    if (!ApplyBatch(text, paths))
      return SinkError(log, "has the unreadable batch " + batch);
  }
  Sink& sink = sinks_[folder];
  sink.root_length = folder.string().size();
  for (const std::string& path : paths)
    sink.files.emplace(fs::path(path).filename(), path);
  return &sink;
}

}  // namespace lockstep
