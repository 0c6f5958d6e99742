#include "common/data/storage/file_list.h"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "arrow/util/uri.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/s3_files.h"
#include "common/data/storage/table_logs.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<v1::DataFile>;

// Spark and Hadoop give their markers and checksums names that start with a dot
// or an underscore. A partition such as _id=3 is not one of those.
bool IsHidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') ||
         (name.starts_with('_') && !absl::StrContains(name, '='));
}

bool HasExtension(const fs::path& path,
                  std::initializer_list<std::string_view> known) {
  return std::ranges::count(
             known, absl::AsciiStrToLower(path.extension().string())) > 0;
}

// Whether to take a file that was found in a folder. One that looks like data
// but cannot be read, such as a .csv.xz, is taken too. It then gets an error
// that says what is wrong, and its rows are not left out in silence.
bool IsData(const v1::DataFile& file) {
  fs::path path = file.path();
  if (HasExtension(path, {".gzip", ".snappy", ".zstd", ".brotli", ".deflate",
                          ".xz", ".zip"}) &&
      path.stem().has_extension())
    path = path.stem();
  if (HasExtension(path, {".parquet", ".parq", ".pq", ".pqt"})) return true;
  // Spark's Hive tables have parts that end in .c000.
  return file.bytes() > 0 &&
         (HasExtension(path, {"", ".csv", ".tsv", ".gz", ".bz2", ".zst", ".lz4",
                              ".snappy", ".deflate"}) ||
          path.extension().string().starts_with(".c00"));
}

struct Listing {
  Files files;
  std::vector<std::string> passed_over;

  void AddFromFolder(v1::DataFile file) {
    if (IsData(file)) {
      files.push_back(std::move(file));
    } else if (file.bytes() > 0) {
      passed_over.push_back(file.path());
    }
  }
};

// The length of the folders before a path's first wildcard, or of the whole
// path if it has none.
size_t FixedLength(const std::string& path) {
  const size_t wildcard = path.find_first_of("*?[");
  return wildcard == std::string::npos ? path.size()
                                       : path.rfind('/', wildcard) + 1;
}

// Ends the error for a missing file, by listing the nearest folder that exists.
std::string WhatIsThere(const fs::path& missing, const DataRoots& roots) {
  std::error_code ignored;
  fs::path child = fs::absolute(missing);
  while (child.has_relative_path() &&
         !fs::is_directory(child.parent_path(), ignored))
    child = child.parent_path();
  if (!roots.Allow(child.parent_path())) return "check the path";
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
  // A wildcard must not lead into a hidden folder such as _temporary, though
  // the pattern may spell one out.
  const fs::path written = pattern;
  std::erase_if(matches, [&](const fs::path& match) {
    return IsHidden(match) ||
           std::ranges::any_of(match, [&](const fs::path& name) {
             return IsHidden(name) && std::find(written.begin(), written.end(),
                                                name) == written.end();
           });
  });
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

absl::Status AddFolder(const Storage& storage, const fs::path& folder,
                       Listing& listing) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (IsHidden(entry.path()) || listing.files.size() > kMaxFiles) continue;
    if (entry.is_symlink())
      ABSL_RETURN_IF_ERROR(storage.CheckAllowed(entry.path()));
    if (entry.is_directory()) {
      ABSL_RETURN_IF_ERROR(AddFolder(storage, entry.path(), listing));
    } else if (entry.is_regular_file() || entry.is_symlink()) {
      listing.AddFromFolder(Describe(entry));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Listing> ExpandLocal(const Storage& storage,
                                    const std::string& path) try {
  const std::string& where = storage.options().where;
  const std::vector<std::string> matches =
      fs::exists(path) ? std::vector{path} : Glob(path);
  if (matches.empty()) {
    return BadInput(
        "there is no file %s%s; %s%s", Printable(path), where,
        WhatIsThere(path, storage.options().roots),
        where.empty() ? "" : ". Without shared storage, use submit --upload");
  }
  Listing listing;
  for (const std::string& match : matches) {
    // The refusal names the pattern and not the match, which would show what
    // lies outside the roots.
    if (!storage.options().roots.Allow(match))
      return storage.options().roots.Refusal(path, where);
    if (fs::is_directory(match)) {
      ABSL_RETURN_IF_ERROR(AddFolder(storage, match, listing));
    } else if (fs::is_regular_file(match)) {
      listing.files.push_back(Describe(match));
    } else {
      return BadInput(
          "%s is a pipe, a device or a broken link; save the data in a file",
          match);
    }
  }
  return listing;
} catch (const fs::filesystem_error& error) {
  return BadInput("cannot read %s%s: %s", Printable(error.path1().string()),
                  storage.options().where, error.code().message());
}

// Applies the rules of local folders and globs to a flat list of keys.
absl::StatusOr<Listing> ExpandS3(std::string pattern, const std::string& where,
                                 TableLogs& logs) {
  while (pattern.ends_with('/')) pattern.pop_back();
  ABSL_ASSIGN_OR_RETURN(Files files, ListS3(pattern));
  const size_t fixed = files.empty() ? FixedLength(pattern) : pattern.size();
  const bool is_glob = fixed < pattern.size();
  if (is_glob) {
    ABSL_ASSIGN_OR_RETURN(files, ListS3(pattern.substr(0, fixed)));
  }
  if (files.empty()) {
    return BadInput(
        "there is no file %s%s; check the bucket, the key and AWS_ENDPOINT_URL",
        Printable(pattern), where);
  }
  logs.AddListing(pattern.substr(0, fixed), files);
  Listing listing;
  for (v1::DataFile& file : files) {
    const auto matches = [&](const fs::path& path) {
      return is_glob ? fnmatch(pattern.c_str(), path.c_str(),
                               FNM_PATHNAME | FNM_NOESCAPE) == 0
                     : path.string() == pattern;
    };
    // Go down the key from the fixed part, as a walk through folders would.
    fs::path reached = pattern.substr(0, fixed);
    bool in_folder = false;
    bool hidden = false;
    for (const std::string_view name :
         absl::StrSplit(std::string_view(file.path()).substr(fixed), '/',
                        absl::SkipEmpty())) {
      in_folder |= matches(reached);
      reached /= name;
      hidden |= IsHidden(reached);
    }
    if (hidden) continue;
    if (in_folder) {
      listing.AddFromFolder(std::move(file));
    } else if (matches(reached)) {
      listing.files.push_back(std::move(file));
    }
  }
  return listing;
}

absl::Status KeepCommitted(const std::string& path, TableLogs& logs,
                           Files& files) {
  Files committed;
  for (v1::DataFile& file : files) {
    ABSL_ASSIGN_OR_RETURN(const bool keep, logs.IsCommitted(file.path()));
    if (keep) committed.push_back(std::move(file));
  }
  files = std::move(committed);
  if (!files.empty()) return absl::OkStatus();
  return BadInput(
      "%s lies in a Spark streaming sink whose _spark_metadata lists no such "
      "file as committed; name the sink's folder, or wait for its next batch",
      path);
}

absl::StatusOr<Listing> Expand(const Storage& storage, const std::string& path,
                               TableLogs& logs) {
  if (path.empty())
    return BadInput("a path is empty; name a file, a folder or a glob");
  if (storage.has_upload()) {
    const auto& sent = storage.options().upload.paths();
    const auto found = std::ranges::find(sent, path, &v1::Upload::Path::path);
    if (found != sent.end())
      return Listing{{found->files().begin(), found->files().end()}};
    return BadInput("%s is not among the paths that were uploaded for this run",
                    path);
  }
  ABSL_RETURN_IF_ERROR(CheckLocation(path));
  ABSL_RETURN_IF_ERROR(storage.CheckAllowed(path));
  ABSL_ASSIGN_OR_RETURN(Listing listing,
                        IsS3(path)
                            ? ExpandS3(path, storage.options().where, logs)
                            : ExpandLocal(storage, path));
  if (listing.files.empty()) {
    // If these are the ORC or Avro files of a table with a log, saying so is
    // the more useful error.
    if (!listing.passed_over.empty())
      ABSL_RETURN_IF_ERROR(logs.IsCommitted(listing.passed_over[0]).status());
    return BadInput(
        "%s holds no CSV or Parquet file; if their names end otherwise, use a "
        "glob such as *.txt",
        path);
  }
  ABSL_RETURN_IF_ERROR(KeepCommitted(path, logs, listing.files));
  std::ranges::sort(listing.files,
                    [](const v1::DataFile& a, const v1::DataFile& b) {
                      return strverscmp(a.path().c_str(), b.path().c_str()) < 0;
                    });
  std::ranges::sort(listing.passed_over);
  return listing;
}

// Sets the file's partitions from the column=value folders in its path.
void FindPartitions(const std::string& named_path,
                    absl::Span<const std::string> named_columns,
                    v1::DataFile& file) {
  const std::string_view path = file.path();
  // A path that only looks like a glob, such as data[1], is fixed as a whole.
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

absl::StatusOr<Files> ListDataFiles(const Storage& storage,
                                    absl::Span<const std::string> paths,
                                    absl::Span<const std::string> named_columns,
                                    std::vector<std::string>* passed_over) {
  Files all;
  std::set<std::string> seen;
  TableLogs logs;
  for (const std::string& path : paths) {
    ABSL_ASSIGN_OR_RETURN(Listing listing, Expand(storage, path, logs));
    if (passed_over)
      std::ranges::move(listing.passed_over, std::back_inserter(*passed_over));
    for (v1::DataFile& file : listing.files) {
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
