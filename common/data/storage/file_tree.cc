#include "common/data/storage/file_tree.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "arrow/util/future.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/file_systems.h"

namespace lockstep {
namespace {

void DropLastSlashes(std::string& url) {
  while (HasScheme(url) && url.ends_with('/') && !url.ends_with(":///"))
    url.pop_back();
}

// A key may have several slashes in a row.
std::string FolderOf(const std::string& path) {
  return path.substr(0, path.find_last_not_of('/', path.rfind('/')) + 1);
}

FileEntry EntryOf(const StorePath& store, const arrow::fs::FileInfo& info) {
  using arrow::fs::FileType;
  FileEntry entry = {
      .path = store.UrlOf(info.path()),
      .kind = info.IsFile()                       ? FileEntry::kFile
              : info.IsDirectory()                ? FileEntry::kFolder
              : info.type() == FileType::NotFound ? FileEntry::kAbsent
                                                  : FileEntry::kOther,
      .bytes = info.size(),
      .modified_unix_nanos = info.mtime().time_since_epoch().count()};
  if (info.IsDirectory()) DropLastSlashes(entry.path);
  return entry;
}

arrow::fs::FileSelector SelectorOf(const StorePath& folder) {
  arrow::fs::FileSelector selector;
  selector.base_dir = folder.path;
  selector.allow_not_found = true;
  selector.recursive = folder.is_flat;
  return selector;
}

}  // namespace

bool FileTree::IsListed(const std::string& path) const {
  return std::ranges::any_of(listed_roots_, [&](const std::string& root) {
    return path.starts_with(root) &&
           (path.size() == root.size() || path[root.size()] == '/');
  });
}

// Also adds the folders between it and `root`, which a store need not list.
void FileTree::Remember(FileEntry entry, const std::string& root) {
  while (entry.path.size() > root.size()) {
    if (entry.kind == FileEntry::kFolder) folders_[entry.path];
    const std::string folder = FolderOf(entry.path);
    auto& siblings = folders_[folder];
    const auto [first, last] = siblings.equal_range(entry.path);
    if (std::any_of(first, last, [&](const auto& known) {
          return known.second.kind == entry.kind;
        }))
      return;
    siblings.emplace(entry.path, entry);
    entry = {folder, FileEntry::kFolder};
  }
}

absl::StatusOr<FileEntry> FileTree::Describe(std::string path) {
  DropLastSlashes(path);
  if (IsListed(FolderOf(path))) {
    // An empty object may have the name of a folder, and mark it.
    const auto [first, last] = folders_[FolderOf(path)].equal_range(path);
    const auto best = std::max_element(first, last, [](auto& a, auto& b) {
      return std::pair(a.second.bytes, a.second.kind) <
             std::pair(b.second.bytes, b.second.kind);
    });
    return best == last ? FileEntry{path} : best->second;
  }
  ABSL_ASSIGN_OR_RETURN(const StorePath store, ResolvePath(path));
  const auto info = store.system->GetFileInfo(store.path);
  ABSL_RETURN_IF_ERROR(StoreError("read", path + where_, info.status()));
  FileEntry entry = EntryOf(store, *info);
  entry.path = std::move(path);
  return entry;
}

absl::StatusOr<std::vector<FileEntry>> FileTree::Children(std::string folder) {
  DropLastSlashes(folder);
  std::vector<FileEntry> children;
  if (!IsListed(folder)) {
    ABSL_ASSIGN_OR_RETURN(const StorePath store, ResolvePath(folder));
    const auto infos = store.system->GetFileInfo(SelectorOf(store));
    ABSL_RETURN_IF_ERROR(StoreError("read", folder + where_, infos.status()));
    for (const arrow::fs::FileInfo& info : *infos)
      children.push_back(EntryOf(store, info));
    if (!store.is_flat) return children;
    for (FileEntry& entry : std::exchange(children, {}))
      Remember(std::move(entry), folder);
    listed_roots_.push_back(folder);
  }
  for (const auto& [path, entry] : folders_[folder]) children.push_back(entry);
  return children;
}

absl::StatusOr<std::optional<std::vector<std::string>>> FileTree::Peek(
    const std::string& folder, size_t enough) {
  ABSL_ASSIGN_OR_RETURN(const StorePath store, ResolvePath(folder));
  std::vector<std::string> names;
  if (!store.is_flat || IsListed(folder)) {
    const absl::StatusOr<FileEntry> entry = Describe(folder);
    if (absl::IsAborted(entry.status())) return entry.status();
    if (!entry.ok() || entry->kind != FileEntry::kFolder) return std::nullopt;
    if (enough == 0) return names;
    const auto children = Children(folder);
    if (absl::IsAborted(children.status())) return children.status();
    for (const FileEntry& child : children.value_or(std::vector<FileEntry>()))
      names.push_back(child.name());
    // In an object store, a folder is there only for as long as it has files.
    if (names.empty() && store.is_flat) return std::nullopt;
    return names;
  }
  const auto next_page = store.system->GetFileInfoGenerator(SelectorOf(store));
  while (names.empty() || names.size() < enough) {
    const arrow::Result<arrow::fs::FileInfoVector> page = next_page().result();
    absl::Status status = StoreError("read", folder + where_, page.status());
    if (absl::IsAborted(status)) return status;
    if (!page.ok() || page->empty()) break;
    for (const arrow::fs::FileInfo& info : *page) {
      if (info.IsFile())
        names.push_back(info.path().substr(store.path.size() + 1));
    }
  }
  if (names.empty()) return std::nullopt;
  return names;
}

}  // namespace lockstep
