#include "common/data/storage/path_walk.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/file_formats.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Entries = std::vector<FileEntry>;

// Spark and Hadoop give their markers and checksums names that start with a dot
// or an underscore. A partition such as _id=3 is not one of those, and nor is
// a photograph such as _DSC0001.JPG.
bool IsHidden(std::string_view name) {
  return name.starts_with('.') ||
         (name.starts_with('_') && !absl::StrContains(name, '=') &&
          !IsImageName(std::string(name)));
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

absl::Status NoFileError(const Storage& storage, const std::string& path) {
  const std::string& where = storage.options().where;
  if (HasScheme(path)) {
    return BadInput(
        "there is no file %s%s; check the %s", Printable(path), where,
        path.starts_with("s3:") ? "bucket, the key and AWS_ENDPOINT_URL"
                                : "path");
  }
  return BadInput(
      "there is no file %s%s; %s%s", Printable(path), where,
      WhatIsThere(path, storage.options().roots),
      where.empty() ? "" : ". Without shared storage, use submit --upload");
}

// The entries of `folder` that one part of a pattern matches. A wildcard must
// not lead into a hidden folder such as _temporary, though the pattern may
// spell one out.
absl::StatusOr<Entries> MatchesIn(FileTree& tree, const std::string& folder,
                                  const std::string& part) {
  if (FixedLength(part) == part.size()) {
    ABSL_ASSIGN_OR_RETURN(FileEntry entry,
                          tree.Describe(fs::path(folder) / part));
    return entry.kind == FileEntry::kAbsent ? Entries()
                                            : Entries{std::move(entry)};
  }
  ABSL_ASSIGN_OR_RETURN(Entries entries, tree.Children(folder));
  std::erase_if(entries, [&](const FileEntry& entry) {
    const std::string name = entry.name();
    return IsHidden(name) ||
           fnmatch(part.c_str(), name.c_str(), FNM_NOESCAPE) != 0;
  });
  return entries;
}

absl::StatusOr<Entries> Glob(FileTree& tree, const std::string& pattern) {
  const size_t fixed = FixedLength(pattern);
  if (fixed == pattern.size()) return Entries();
  Entries matches = {{pattern.substr(0, fixed), FileEntry::kFolder}};
  const auto keep_folders = [&] {
    std::erase_if(matches, [](const FileEntry& match) {
      return match.kind != FileEntry::kFolder;
    });
  };
  for (const std::string_view part : absl::StrSplit(
           std::string_view(pattern).substr(fixed), '/', absl::SkipEmpty())) {
    keep_folders();
    for (const FileEntry& folder : std::exchange(matches, {})) {
      auto found = MatchesIn(tree, folder.path, std::string(part));
      // As in a shell, a pattern passes by a folder that it may not read.
      if (!found.ok() && !HasScheme(pattern)) continue;
      ABSL_RETURN_IF_ERROR(found.status());
      std::ranges::move(*found, std::back_inserter(matches));
    }
  }
  if (pattern.ends_with('/')) keep_folders();
  std::erase_if(matches,
                [](const FileEntry& match) { return IsHidden(match.name()); });
  return matches;
}

// The folders that an underscore hides go to `underscored`.
absl::Status AddFolder(const Storage& storage, FileTree& tree,
                       const std::string& folder, Entries& files,
                       std::vector<std::string>& underscored) {
  ABSL_ASSIGN_OR_RETURN(Entries children, tree.Children(folder));
  for (FileEntry& child : children) {
    if (child.kind == FileEntry::kFolder && IsHidden(child.name()) &&
        child.name().starts_with('_') && child.name() != "_temporary")
      underscored.push_back(child.path);
    if (IsHidden(child.name()) || files.size() > kMaxWalkedFiles) continue;
    // It may be a link.
    if (!HasScheme(folder))
      ABSL_RETURN_IF_ERROR(storage.CheckAllowed(child.path));
    switch (child.kind) {
      case FileEntry::kFolder:
        ABSL_RETURN_IF_ERROR(
            AddFolder(storage, tree, child.path, files, underscored));
        break;
      case FileEntry::kFile:
        files.push_back(std::move(child));
        break;
      case FileEntry::kAbsent:
        // It counts as a broken image.
        if (IsImageName(child.path)) {
          files.push_back(std::move(child));
          break;
        }
        return BadInput(
            "cannot read %s%s: it is a broken link, or its folder may not be "
            "entered",
            Printable(child.path), storage.options().where);
      case FileEntry::kOther:
        break;
    }
  }
  return absl::OkStatus();
}

// Beside other images, a folder such as _background is a class.
absl::Status AddUnderscoredImages(const Storage& storage, FileTree& tree,
                                  std::vector<std::string> folders,
                                  Entries& files) {
  const auto is_image = [](const FileEntry& file) {
    return IsImageName(file.path);
  };
  if (std::ranges::none_of(files, is_image)) return absl::OkStatus();
  Entries more;
  while (!folders.empty()) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    if (!HasScheme(folder)) ABSL_RETURN_IF_ERROR(storage.CheckAllowed(folder));
    ABSL_RETURN_IF_ERROR(AddFolder(storage, tree, folder, more, folders));
  }
  std::ranges::copy_if(more, std::back_inserter(files), is_image);
  return absl::OkStatus();
}

}  // namespace

size_t FixedLength(const std::string& path) {
  const size_t wildcard = path.find_first_of("*?[");
  return wildcard == std::string::npos ? path.size()
                                       : path.rfind('/', wildcard) + 1;
}

absl::StatusOr<WalkedFiles> WalkPath(const Storage& storage, FileTree& tree,
                                     const std::string& path) {
  ABSL_RETURN_IF_ERROR(CheckLocation(path));
  ABSL_RETURN_IF_ERROR(storage.CheckAllowed(path));
  ABSL_ASSIGN_OR_RETURN(const FileEntry literal, tree.Describe(path));
  Entries matches = {literal};
  if (literal.kind == FileEntry::kAbsent) {
    ABSL_ASSIGN_OR_RETURN(matches, Glob(tree, path));
  }
  if (matches.empty()) return NoFileError(storage, path);
  WalkedFiles files = {.is_glob = literal.kind == FileEntry::kAbsent};
  std::vector<std::string> underscored;
  for (FileEntry& match : matches) {
    // The refusal names the pattern and not the match, which would show what
    // lies outside the roots.
    if (!storage.options().roots.Allow(match.path))
      return storage.options().roots.Refusal(path, storage.options().where);
    if (match.kind == FileEntry::kFolder) {
      ABSL_RETURN_IF_ERROR(
          AddFolder(storage, tree, match.path, files.in_folders, underscored));
    } else if (match.kind == FileEntry::kFile) {
      files.named.push_back(std::move(match));
    } else {
      return BadInput(
          "%s is a pipe, a device or a broken link; save the data in a file",
          match.path);
    }
  }
  ABSL_RETURN_IF_ERROR(AddUnderscoredImages(
      storage, tree, std::move(underscored), files.in_folders));
  if (files.in_folders.size() <= kMaxWalkedFiles) return files;
  if (!IsImageName(files.in_folders.back().path))
    return TooManyFilesError(path);
  return BadInput(
      "%s has more images than the limit of %s; list their paths in a table, "
      "or put their bytes into Parquet files",
      path, Grouped(kMaxWalkedFiles));
}

absl::Status TooManyFilesError(const std::string& path) {
  return BadInput(
      "%s has more files than the limit of %s; write fewer and larger ones",
      path, Grouped(kMaxFiles));
}

}  // namespace lockstep
