#include "common/data/images/folder_reader.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "arrow/builder.h"
#include "arrow/record_batch.h"
#include "common/base/digest.h"
#include "common/data/paths/limits.h"
#include "common/data/paths/locations.h"
#include "common/data/reader/schema_reader.h"
#include "common/data/storage/image_listing.h"
#include "glog/logging.h"
#include "unicode/unistr.h"

namespace lockstep {
namespace {

std::shared_ptr<arrow::Schema> FolderSchema(const ImageListing& listing) {
  arrow::FieldVector fields = {arrow::field("image", arrow::utf8()),
                               arrow::field("path", arrow::utf8())};
  if (std::ranges::any_of(listing.images, [](const auto& image) {
        return absl::StrContains(image.name, '/');
      }))
    fields.insert(fields.begin() + 1, arrow::field("label", arrow::utf8()));
  return arrow::schema(std::move(fields));
}

// A file's name may have bytes that are not UTF-8.
std::string AsText(const std::string& name) {
  std::string text;
  return icu::UnicodeString::fromUTF8(name).toUTF8String(text);
}

class FolderReader final : public SchemaReader {
 public:
  FolderReader(const v1::DataFile& file,
               std::shared_ptr<const ImageListing> listing,
               const v1::CsvOptions& csv)
      : SchemaReader(file, ArrowColumns(*FolderSchema(*listing)), csv,
                     {.missing_column_hint =
                          "; a folder of images has `label` if the images "
                          "are in a subfolder for each class"}),
        listing_(std::move(listing)),
        absolute_folder_(AbsolutePath(listing_->folder)) {}

  absl::Status Outline(const OutlineOptions& options,
                       const Interrupted& /*interrupted*/,
                       v1::DataFile& outlined) override {
    v1::Piece* piece = nullptr;
    int64_t bytes = 0;
    for (int64_t row = 0; row < std::ssize(listing_->images); ++row) {
      if (!piece || (piece->rows() >= kImagePieceRows &&
                     bytes >= options.data_set_bytes / kMaxPieces)) {
        piece = outlined.add_pieces();
        piece->set_begin(row);
        piece->set_rows_before(row);
        bytes = 0;
      }
      piece->set_end(row + 1);
      piece->set_rows(piece->rows() + 1);
      bytes += listing_->images[row].bytes;
    }
    return absl::OkStatus();
  }

  absl::Status Scan(const std::vector<int>& wanted, const ScanOptions& options,
                    BatchVisitor visit) override {
    absl::Span<const ImageListing::Entry> images = listing_->images;
    const v1::Piece& piece = options.piece;
    if (piece.has_end()) images = images.subspan(0, piece.end());
    Digester digester;
    for (size_t row = piece.begin(); row < images.size(); row += kBatchRows) {
      const auto some = images.subspan(row, kBatchRows);
      arrow::FieldVector fields;
      arrow::ArrayVector arrays;
      for (const int column : wanted) {
        fields.push_back(arrow_columns()[column].field);
        arrays.push_back(CellsOf(columns()[column], some));
      }
      for (const ImageListing::Entry& image : some) digester.Add(image.name);
      Batch batch = BatchOf(*arrow::RecordBatch::Make(arrow::schema(fields),
                                                      std::ssize(some), arrays),
                            wanted, static_cast<int64_t>(row) + 1);
      ABSL_RETURN_IF_ERROR(visit(batch));
    }
    if (options.checksum) *options.checksum = digester.Finish();
    return absl::OkStatus();
  }

 private:
  std::shared_ptr<arrow::Array> CellsOf(
      std::string_view column,
      absl::Span<const ImageListing::Entry> images) const {
    arrow::StringBuilder cells;
    for (const ImageListing::Entry& image : images) {
      const size_t slash = image.name.find('/');
      const arrow::Status added =
          column == "image"
              ? cells.Append(JoinedPath(absolute_folder_, image.name))
          : column == "path" ? cells.Append(AsText(listing_->PathOf(image)))
          : slash == std::string::npos
              ? cells.AppendNull()
              : cells.Append(AsText(image.name.substr(0, slash)));
      CHECK(added.ok());
    }
    return *cells.Finish();
  }

  const std::shared_ptr<const ImageListing> listing_;
  const std::string absolute_folder_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableReader>> OpenImageFolder(
    const Storage& storage, const v1::DataFile& file,
    const v1::CsvOptions& csv) {
  ABSL_ASSIGN_OR_RETURN(auto listing, ListImages(storage, file));
  return std::make_unique<FolderReader>(file, std::move(listing), csv);
}

}  // namespace lockstep
