#include "common/data/storage/image_listing.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/file_formats.h"

namespace lockstep {
namespace {

ImageListing WithFingerprint(ImageListing listing) {
  Digester digester;
  for (const ImageListing::Entry& image : listing.images) {
    digester.Add(
        absl::StrCat(image.name.size(), ":", image.name, image.bytes, ";"));
  }
  listing.fingerprint = "images-" + digester.Finish();
  return listing;
}

// The start that all the paths have which `path` leads to.
std::string FolderOfImages(const std::string& path, const WalkedFiles& walked) {
  if (walked.named.size() == 1 && walked.named[0].path == path)
    return path.substr(0, path.rfind('/') + 1);
  return path.substr(0, walked.is_glob ? FixedLength(path) : path.size());
}

ImageListing ListingOfWalk(const std::string& path, const WalkedFiles& walked) {
  ImageListing listing = {FolderOfImages(path, walked)};
  for (const auto* files : {&walked.named, &walked.in_folders}) {
    for (const FileEntry& file : *files) {
      if (IsImageName(file.path)) {
        listing.images.push_back(
            {PathBelow(listing.folder, file.path), file.bytes});
      }
    }
  }
  std::ranges::sort(listing.images, [](const auto& a, const auto& b) {
    return strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
  return WithFingerprint(std::move(listing));
}

ImageListing ListingOfUpload(const v1::DataFile& file) {
  const v1::ImageFolder& sent = file.images();
  ImageListing listing = {file.path()};
  for (int i = 0; i < std::min(sent.names_size(), sent.bytes_size()); ++i)
    listing.images.push_back({sent.names(i), sent.bytes(i)});
  return WithFingerprint(std::move(listing));
}

}  // namespace

std::string ImageListing::PathOf(const Entry& image) const {
  return JoinedPath(folder, image.name);
}

v1::DataFile ImageFolderOf(const Storage& storage, const std::string& path,
                           const WalkedFiles& walked,
                           std::vector<std::string>& passed_over) {
  for (const auto* files : {&walked.named, &walked.in_folders}) {
    for (const FileEntry& file : *files) {
      if (!IsImageName(file.path) && file.bytes > 0)
        passed_over.push_back(file.path);
    }
  }
  const auto listing =
      std::make_shared<const ImageListing>(ListingOfWalk(path, walked));
  v1::DataFile file;
  file.set_path(path);
  file.mutable_images();
  for (const ImageListing::Entry& image : listing->images)
    file.set_bytes(file.bytes() + image.bytes);
  storage.KeepListing(file, listing);
  return file;
}

absl::StatusOr<std::shared_ptr<const ImageListing>> ListImages(
    const Storage& storage, const v1::DataFile& file) {
  std::shared_ptr<const ImageListing> listing = storage.KeptListing(file);
  if (!listing && !file.images().names().empty()) {
    listing = std::make_shared<const ImageListing>(ListingOfUpload(file));
  } else if (!listing) {
    FileTree tree(storage.options().where);
    ABSL_ASSIGN_OR_RETURN(const WalkedFiles walked,
                          WalkPath(storage, tree, file.path()));
    listing = std::make_shared<const ImageListing>(
        ListingOfWalk(file.path(), walked));
  }
  storage.KeepListing(file, listing);
  if (file.has_fingerprint() && file.fingerprint() != listing->fingerprint)
    return storage.ChangedError(file);
  return listing;
}

absl::StatusOr<v1::DataFile> WithImageNames(const Storage& storage,
                                            v1::DataFile file) {
  ABSL_ASSIGN_OR_RETURN(const auto listing, ListImages(storage, file));
  file.set_path(listing->folder);
  for (const ImageListing::Entry& image : listing->images) {
    file.mutable_images()->add_names(image.name);
    file.mutable_images()->add_bytes(image.bytes);
  }
  return file;
}

}  // namespace lockstep
