#include "common/interop/delta/delta_tables.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/paths/locations.h"
#include "common/data/spec/data_spec.h"
#include "common/data/storage/file_formats.h"
#include "common/data/storage/path_walk.h"
#include "common/data/storage/table_logs.h"
#include "common/files/durable_file.h"
#include "common/files/private_folder.h"
#include "common/files/read_file.h"
#include "common/os/polling.h"
#include "common/os/process.h"
#include "google/protobuf/json/json.h"

namespace lockstep {
namespace {

constexpr std::string_view kSnapshotScript =
#include "delta_snapshot_script.inc"
    ;

struct NamedTable {
  std::string folder;
  std::string version;  // Empty for the newest.
};

std::string WithoutLastSlashes(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::optional<NamedTable> FindTable(const std::string& path) {
  NamedTable table = {WithoutLastSlashes(path)};
  const auto is_table = [&] {
    FileTree tree;
    return IsDeltaTable(tree, table.folder).value_or(false);
  };
  if (const size_t at = table.folder.rfind("@v"); at != std::string::npos) {
    const std::string whole = table.folder;
    table = {WithoutLastSlashes(whole.substr(0, at)), whole.substr(at + 2)};
    if (!table.version.empty() &&
        std::ranges::all_of(table.version, absl::ascii_isdigit) && is_table())
      return table;
    table = {whole};
  }
  // A store is not asked about what is plainly a file or a glob, since only
  // the workers may have its keys.
  const bool is_plain = FixedLength(path) < path.size() || IsImageName(path) ||
                        (std::filesystem::path(path).has_extension() &&
                         FormatOfName(path) != NamedFormat::kNone);
  if (path.empty() || (HasScheme(path) && is_plain) || !is_table())
    return std::nullopt;
  return table;
}

absl::StatusOr<v1::TableSnapshot> ReadSnapshot(const NamedTable& table) {
  ABSL_ASSIGN_OR_RETURN(const auto scratch, PrivateFolder::Create());
  // Python imports from a script's folder, which must not be the user's data.
  const std::string script = scratch->path() + "/snapshot.py";
  const std::string answer = scratch->path() + "/answer";
  const std::string log = scratch->path() + "/log";
  ABSL_RETURN_IF_ERROR(WriteDurably(script, kSnapshotScript));
  const char* const chosen = std::getenv("LOCKSTEP_PYTHON");
  const std::string python = chosen && *chosen ? chosen : "python3";
  ABSL_ASSIGN_OR_RETURN(
      const auto process,
      Process::Start({"/bin/sh", "-c", R"(exec "$@")", "sh", python, script,
                      answer, table.folder, table.version},
                     log));
  const auto has_ended = [&] { return process->Poll().has_value(); };
  if (!WaitUntil(absl::Seconds(2), has_ended)) {
    ABSL_RETURN_IF_ERROR(WaitWithNotice(
        "deltalake to read the log of " + Printable(table.folder),
        absl::InfiniteDuration(), has_ended));
  }
  const std::string text = ReadFile(answer, int64_t{1} << 30).value_or("");
  const int code = process->Wait();
  if (code == 2 && !text.empty())
    return BadInput("%s %s", Printable(table.folder), Printable(text));
  v1::TableSnapshot snapshot;
  if (code == 0 &&
      google::protobuf::json::JsonStringToMessage(text, &snapshot).ok())
    return snapshot;
  const std::string output(
      absl::StripAsciiWhitespace(ReadFile(log, 1 << 20).value_or("")));
  return BadInput(
      "%s is a Delta Lake table, whose log takes Python to read, but %s ended "
      "with code %d (%s); install Python, run `pip install deltalake pyarrow`, "
      "and set LOCKSTEP_PYTHON to it unless it is python3",
      Printable(table.folder), Printable(python), code,
      Printable(output.substr(output.rfind('\n') + 1)));
}

// Appends @vN to the paths under data.train that are tables.
absl::Status MoveVersionIntoPaths(v1::DataSpec& data) {
  bool moved = false;
  for (std::string& path : *data.mutable_train()) {
    const std::optional<NamedTable> table = FindTable(path);
    if (!table) continue;
    if (!table->version.empty()) {
      return BadInput("data.version: %s has a version already; change it there",
                      Printable(path));
    }
    path = absl::StrCat(table->folder, "@v", data.version());
    moved = true;
  }
  data.clear_version();
  if (moved) return absl::OkStatus();
  return BadInput(
      "data.version: is for a Delta Lake table, but this machine finds no "
      "_delta_log in %s; check the path and the credentials, or remove this "
      "key",
      Printable(data.train(0)));
}

}  // namespace

absl::StatusOr<Snapshots> PinTables(absl::Span<const std::string> paths,
                                    const Snapshots& known) {
  Snapshots pinned;
  for (const std::string& path : paths) {
    if (std::ranges::count(pinned, path, &v1::TableSnapshot::path) > 0)
      continue;
    if (const auto old =
            std::ranges::find(known, path, &v1::TableSnapshot::path);
        old != known.end()) {
      *pinned.Add() = *old;
      continue;
    }
    const std::optional<NamedTable> table = FindTable(path);
    if (!table) continue;
    v1::TableSnapshot& snapshot = *pinned.Add();
    ABSL_ASSIGN_OR_RETURN(snapshot, ReadSnapshot(*table));
    if (snapshot.files_size() > kMaxFiles) return TooManyFilesError(path);
    snapshot.set_path(path);
    snapshot.set_folder(table->folder);
  }
  return pinned;
}

absl::Status PinTables(v1::DataSpec& data) {
  if (data.has_version()) ABSL_RETURN_IF_ERROR(MoveVersionIntoPaths(data));
  std::vector<std::string> all;
  for (const auto& [key, paths] : AllDataPaths(data))
    all.insert(all.end(), paths.begin(), paths.end());
  ABSL_ASSIGN_OR_RETURN(*data.mutable_snapshots(),
                        PinTables(all, data.snapshots()));
  return absl::OkStatus();
}

}  // namespace lockstep
