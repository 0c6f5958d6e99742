#include "common/data/storage/file_list.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_split.h"
#include "arrow/util/uri.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/file_formats.h"
#include "common/data/storage/image_listing.h"
#include "common/data/storage/path_walk.h"
#include "common/data/storage/table_logs.h"

namespace lockstep {
namespace {

using Files = std::vector<v1::DataFile>;

struct Listing {
  Files files;
  std::vector<std::string> passed_over;
};

// Where a file that was found in a folder comes in the order of NamedFormat.
// An empty file is data only as Parquet, whose reader says that it is damaged.
NamedFormat RankOf(const FileEntry& file) {
  const NamedFormat format = FormatOfName(file.path);
  if (format == NamedFormat::kParquet) return NamedFormat::kCsv;
  return file.bytes > 0 ? format : NamedFormat::kNone;
}

Listing ChooseData(const WalkedFiles& walked) {
  Listing listing;
  const auto add = [&](const FileEntry& entry) {
    v1::DataFile& file = listing.files.emplace_back();
    file.set_path(entry.path);
    file.set_bytes(entry.bytes);
    file.set_modified_unix_nanos(entry.modified_unix_nanos);
  };
  std::ranges::for_each(walked.named, add);
  NamedFormat best = NamedFormat::kJson;
  for (const auto* files : {&walked.named, &walked.in_folders}) {
    for (const FileEntry& file : *files) best = std::min(best, RankOf(file));
  }
  for (const FileEntry& file : walked.in_folders) {
    if (RankOf(file) == best) {
      add(file);
    } else if (file.bytes > 0) {
      listing.passed_over.push_back(file.path);
    }
  }
  return listing;
}

// A folder of images may have a LICENSE or a list of its classes, and one of
// tables a picture.
bool HasMostlyImages(const WalkedFiles& walked) {
  int64_t lead = 0;
  for (const auto* files : {&walked.named, &walked.in_folders}) {
    for (const FileEntry& file : *files) {
      if (IsImageName(file.path)) {
        ++lead;
      } else if (RankOf(file) < NamedFormat::kJson &&
                 std::filesystem::path(file.path).has_extension()) {
        --lead;
      }
    }
  }
  return lead > 0;
}

absl::StatusOr<Files> FilesOfSnapshot(const Storage& storage,
                                      const Snapshots& snapshots, int index) {
  const v1::TableSnapshot& snapshot = snapshots[index];
  ABSL_RETURN_IF_ERROR(storage.CheckAllowed(snapshot.folder()));
  Files files;
  for (const v1::TableSnapshot::File& listed : snapshot.files()) {
    v1::DataFile& file = files.emplace_back();
    file.set_path(
        HasScheme(listed.path())
            ? listed.path()
            : (std::filesystem::path(snapshot.folder()) / listed.path())
                  .string());
    file.set_bytes(listed.bytes());
    *file.mutable_partitions() = listed.partitions();
    file.set_snapshot(index);
  }
  return files;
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
                               const Snapshots& snapshots, bool takes_images,
                               FileTree& tree, TableLogs& logs) {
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
  if (const auto found =
          std::ranges::find(snapshots, path, &v1::TableSnapshot::path);
      found != snapshots.end()) {
    ABSL_ASSIGN_OR_RETURN(
        Files files,
        FilesOfSnapshot(storage, snapshots, found - snapshots.begin()));
    return Listing{std::move(files)};
  }
  ABSL_ASSIGN_OR_RETURN(const WalkedFiles walked,
                        WalkPath(storage, tree, path));
  if (takes_images && HasMostlyImages(walked)) {
    Listing listing;
    listing.files = {ImageFolderOf(storage, path, walked, listing.passed_over)};
    std::ranges::sort(listing.passed_over);
    return listing;
  }
  Listing listing = ChooseData(walked);
  if (listing.files.empty() && HasMostlyImages(walked)) {
    return BadInput(
        "%s holds images, which only a job with an image input reads; give it "
        "a key such as data.image: {size: 128}",
        path);
  }
  if (listing.files.empty()) {
    // If these are the ORC or Avro files of a table with a log, saying so is
    // the more useful error.
    if (!listing.passed_over.empty())
      ABSL_RETURN_IF_ERROR(logs.IsCommitted(listing.passed_over[0]).status());
    if (takes_images) {
      return BadInput(
          "%s holds no table, and no file whose name ends in .jpg, .jpeg or "
          ".png; convert any other images to JPEG or PNG",
          path);
    }
    return BadInput(
        "%s holds no CSV, Parquet, JSON Lines or Arrow file; if their names "
        "end otherwise, use a glob such as *.txt",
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
                                    const Snapshots& snapshots,
                                    absl::Span<const std::string> named_columns,
                                    std::vector<std::string>* passed_over,
                                    bool takes_images) {
  Files all;
  std::set<std::string> seen;
  FileTree tree(storage.options().where);
  TableLogs logs(tree);
  for (const std::string& path : paths) {
    ABSL_ASSIGN_OR_RETURN(Listing listing, Expand(storage, path, snapshots,
                                                  takes_images, tree, logs));
    if (passed_over)
      std::ranges::move(listing.passed_over, std::back_inserter(*passed_over));
    for (v1::DataFile& file : listing.files) {
      // In an upload, images have the path of their folder, which several
      // patterns may share.
      if (!seen.insert(file.has_images() ? path : file.path()).second) continue;
      if (!file.has_snapshot() && !file.has_images())
        FindPartitions(path, named_columns, file);
      all.push_back(std::move(file));
    }
    if (all.size() > kMaxFiles) return TooManyFilesError(path);
  }
  return all;
}

std::string PassedOverNote(absl::Span<const std::string> passed_over) {
  const bool one = passed_over.size() == 1;
  return absl::StrFormat(
      "%s not read, for lack of the data's ending: %s%s",
      one ? "1 file is" : Grouped(std::ssize(passed_over)) + " files are",
      passed_over[0], one ? "" : ", ...");
}

}  // namespace lockstep
