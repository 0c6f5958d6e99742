#include "common/data/file_list.h"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "arrow/util/uri.h"
#include "common/data/limits.h"
#include "common/data/s3.h"
#include "common/job/locations.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<v1::DataFile>;

// Spark and Hadoop keep their markers and checksums under such names, but
// Hive's partitions may have any name.
bool IsHidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') ||
         (name.starts_with('_') && !absl::StrContains(name, '='));
}

// For a file that is found in a folder.
bool IsData(const v1::DataFile& file) {
  constexpr std::string_view kExtensions[] = {
      "",    ".csv", ".tsv", ".parquet", ".parq",
      ".pq", ".gz",  ".bz2", ".zst",     ".lz4"};
  const fs::path path = file.path();
  const std::string extension =
      absl::AsciiStrToLower(path.extension().string());
  // Spark's Hive tables have parts that end in .c000.
  return file.bytes() > 0 && (std::ranges::count(kExtensions, extension) > 0 ||
                              extension.starts_with(".c00"));
}

// How much of a path is the same for all its files, up to a slash.
size_t FixedLength(const std::string& path) {
  const size_t wildcard = path.find_first_of("*?[");
  return wildcard == std::string::npos ? path.size()
                                       : path.rfind('/', wildcard) + 1;
}

// What is in the nearest folder that exists, as the end of a message.
std::string WhatIsThere(const fs::path& missing) {
  std::error_code ignored;
  fs::path child = fs::absolute(missing);
  while (child.has_relative_path() &&
         !fs::is_directory(child.parent_path(), ignored))
    child = child.parent_path();
  std::vector<std::string> names;
  for (const auto& entry :
       fs::directory_iterator(child.parent_path(), ignored)) {
    if (!entry.path().filename().string().starts_with('.'))
      names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return absl::StrFormat("%s%s holds %s",
                         Suggestion(child.filename().string(), names),
                         child.parent_path().string(),
                         names.empty() ? "nothing" : QuotedList(names));
}

std::vector<std::string> Glob(const std::string& pattern) {
  glob_t found = {};
  glob(pattern.c_str(), GLOB_NOSORT | GLOB_NOESCAPE, nullptr, &found);
  std::vector<std::string> matches(found.gl_pathv,
                                   found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::erase_if(matches,
                [](const std::string& match) { return IsHidden(match); });
  return matches;
}

v1::DataFile Describe(const fs::path& path) {
  v1::DataFile file;
  file.set_path(path.string());
  file.set_bytes(fs::file_size(path));
  file.set_modified_unix_nanos(
      std::chrono::file_clock::to_sys(fs::last_write_time(path))
          .time_since_epoch()
          .count());
  return file;
}

void AddFolder(const fs::path& folder, Files& files) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (IsHidden(entry.path()) || files.size() > kMaxFiles) continue;
    if (entry.is_directory()) {
      AddFolder(entry.path(), files);
    } else if (entry.is_regular_file() || entry.is_symlink()) {
      if (v1::DataFile file = Describe(entry); IsData(file))
        files.push_back(std::move(file));
    }
  }
}

absl::StatusOr<Files> ExpandLocal(const std::string& path,
                                  const std::string& where) try {
  const std::vector<std::string> matches =
      fs::exists(path) ? std::vector{path} : Glob(path);
  if (matches.empty()) {
    return BadInput(
        "there is no file %s%s; %s%s", Printable(path), where,
        WhatIsThere(path),
        where.empty() ? "" : ". Without shared storage, use submit --upload");
  }
  Files files;
  for (const std::string& match : matches) {
    if (fs::is_directory(match)) {
      AddFolder(match, files);
    } else if (fs::is_regular_file(match)) {
      files.push_back(Describe(match));
    } else {
      return BadInput(
          "%s is a pipe, a device or a broken link; save the data in a file",
          match);
    }
  }
  return files;
} catch (const fs::filesystem_error& error) {
  return BadInput("cannot read %s%s: %s", Printable(error.path1().string()),
                  where, error.code().message());
}

// Applies the rules of local folders and globs to a flat list of keys.
absl::StatusOr<Files> ExpandS3(std::string pattern) {
  if (pattern.ends_with('/')) pattern.pop_back();
  const size_t fixed = FixedLength(pattern);
  ABSL_ASSIGN_OR_RETURN(Files files, ListS3(pattern.substr(0, fixed)));
  if (files.empty()) return BadInput("there is no file %s", Printable(pattern));
  std::erase_if(files, [&](const v1::DataFile& file) {
    const std::string path(file.path());
    const auto matches = [&](int flags) {
      return fnmatch(pattern.c_str(), path.c_str(),
                     FNM_PATHNAME | FNM_NOESCAPE | flags) == 0;
    };
    return std::ranges::any_of(fs::path(path.substr(fixed)), IsHidden) ||
           !(matches(0) || (matches(FNM_LEADING_DIR) && IsData(file)));
  });
  return files;
}

absl::StatusOr<Files> Expand(const Storage& storage, const std::string& path) {
  if (path.empty())
    return BadInput("a path is empty; name a file, a folder or a glob");
  if (storage.has_upload()) {
    const auto& sent = storage.options().upload.paths();
    const auto found = std::ranges::find(sent, path, &v1::Upload::Path::path);
    if (found != sent.end())
      return Files(found->files().begin(), found->files().end());
    return BadInput("%s is not among the paths that were uploaded for this run",
                    path);
  }
  ABSL_RETURN_IF_ERROR(CheckLocation(path));
  ABSL_ASSIGN_OR_RETURN(
      Files files,
      IsS3(path) ? ExpandS3(path) : ExpandLocal(path, storage.options().where));
  if (files.empty()) {
    return BadInput(
        "%s holds no CSV or Parquet file; if their names end otherwise, use a "
        "glob such as *.txt",
        path);
  }
  std::ranges::sort(files, {}, &v1::DataFile::path);
  return files;
}

void FindPartitions(const std::string& named_path,
                    absl::Span<const std::string> named_columns,
                    v1::DataFile& file) {
  const std::string_view path = file.path();
  // A folder's name may look like a pattern.
  const size_t fixed = path.starts_with(named_path) ? named_path.size()
                                                    : FixedLength(named_path);
  file.clear_partitions();
  for (const std::string_view folder :
       absl::StrSplit(path.substr(0, path.rfind('/') + 1), '/')) {
    const size_t equals = folder.find('=');
    if (equals == std::string_view::npos || equals == 0) continue;
    const std::string column =
        arrow::util::UriUnescape(folder.substr(0, equals));
    if (folder.data() < path.data() + fixed &&
        std::ranges::count(named_columns, column) == 0)
      continue;
    v1::Partition& partition = *file.add_partitions();
    partition.set_column(column);
    if (const std::string_view value = folder.substr(equals + 1);
        value != "__HIVE_DEFAULT_PARTITION__")
      partition.set_value(arrow::util::UriUnescape(value));
  }
}

}  // namespace

absl::StatusOr<Files> ListDataFiles(
    const Storage& storage, absl::Span<const std::string> paths,
    absl::Span<const std::string> named_columns) {
  Files all;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    ABSL_ASSIGN_OR_RETURN(Files files, Expand(storage, path));
    for (v1::DataFile& file : files) {
      if (!seen.emplace(file.path()).second) continue;
      FindPartitions(path, named_columns, file);
      all.push_back(std::move(file));
    }
    if (all.size() > kMaxFiles) {
      return BadInput(
          "%s has more files than the limit of %s; write fewer and larger ones",
          path, Grouped(kMaxFiles));
    }
  }
  return all;
}

}  // namespace lockstep
