#include "common/data/file_list.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/nn/digest.h"
#include "common/os/files.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Spark and Hadoop keep their markers and checksums under such names, but
// Hive's partitions may have any name.
bool IsHidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') ||
         (name.starts_with('_') && !absl::StrContains(name, '='));
}

bool HasDataExtension(const fs::path& path) {
  constexpr std::string_view kExtensions[] = {
      "",    ".csv", ".tsv", ".parquet", ".parq",
      ".pq", ".gz",  ".bz2", ".zst",     ".lz4"};
  return std::ranges::count(
             kExtensions, absl::AsciiStrToLower(path.extension().string())) > 0;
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

void AddFolder(const fs::path& folder, std::vector<std::string>& files) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (IsHidden(entry.path())) continue;
    if (entry.is_directory()) {
      AddFolder(entry.path(), files);
    } else if (HasDataExtension(entry.path()) && entry.file_size() > 0) {
      files.push_back(entry.path());
    }
  }
}

absl::StatusOr<std::vector<std::string>> Expand(const std::string& path) try {
  if (path.empty())
    return BadInput("a path is empty; name a file, a folder or a glob");
  if (absl::StrContains(path, "://")) {
    return BadInput("%s is a URL; give the path of a local or mounted copy",
                    Quoted(path));
  }
  const std::vector<std::string> matches =
      fs::exists(path) ? std::vector{path} : Glob(path);
  if (matches.empty()) {
    return BadInput("there is no file %s; %s", Printable(path),
                    WhatIsThere(path));
  }
  std::vector<std::string> files;
  for (const std::string& match : matches) {
    if (fs::is_directory(match)) {
      AddFolder(match, files);
    } else if (fs::is_regular_file(match)) {
      files.push_back(match);
    } else {
      return BadInput(
          "%s is a pipe, a device or a broken link; save the data in a file",
          match);
    }
  }
  if (files.empty()) {
    return BadInput(
        "%s holds no CSV or Parquet file; if their names end otherwise, use a "
        "glob such as *.txt",
        path);
  }
  std::ranges::sort(files);
  return files;
} catch (const fs::filesystem_error& error) {
  return BadInput("cannot read %s: %s", Printable(error.path1().string()),
                  error.code().message());
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListDataFiles(
    absl::Span<const std::string> paths) {
  std::vector<std::string> all;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> files, Expand(path));
    for (const std::string& file : files) {
      if (seen.insert(file).second) all.push_back(file);
    }
  }
  return all;
}

absl::StatusOr<std::string> Fingerprint(const std::string& path) {
  absl::Status read;
  std::string digest =
      DigestOfPieces([&](absl::FunctionRef<void(std::string_view)> add) {
        read = ReadInPieces(path, [&](std::string_view piece) {
          add(piece);
          return absl::OkStatus();
        });
      });
  ABSL_RETURN_IF_ERROR(read);
  return digest;
}

}  // namespace lockstep
