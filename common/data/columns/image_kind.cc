// A column with a JPEG or PNG image of any size in each cell; v1::Image stores
// its encoding. An ImageLoader has put the files' bytes in place of any paths
// before a packer sees them.
#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/data/batch/file_cells.h"
#include "common/data/columns/column_kind.h"
#include "common/data/paths/limits.h"
#include "common/data/pixels/decoding.h"
#include "common/data/pixels/packed_image.h"
#include "common/data/spec/image_options.h"

namespace lockstep {
namespace {

// Sets the height, the width, the filter and the crop_fraction.
absl::Status SettleGeometry(const InputConfig& input, v1::Image& image) {
  if (image.has_pretrained()) {
    const v1::ResNet& model = image.pretrained();
    image.set_height(model.height());
    image.set_width(model.width());
    image.set_filter(model.filter());
    image.set_crop_fraction(model.crop_fraction());
  }
  const auto& size = input.spec.image().size();
  if (!size.empty()) {
    image.set_height(*size.begin());
    image.set_width(*size.rbegin());
  }
  if (image.has_height()) return absl::OkStatus();
  return BadInput(
      "%s.image.size: is missing; give the size that the network is to get, "
      "such as 128, or [96, 128] for a height and a width",
      input.key);
}

// Nothing is learned from the images, so it does not read them.
class ImageFit final : public FeatureFit {
 public:
  using FeatureFit::FeatureFit;

  absl::Status Add(Batch& /*batch*/, int /*column*/, Rows /*rows*/,
                   int training) override {
    CountValues(training);
    return absl::OkStatus();
  }

 private:
  void SaveSums(v1::ColumnSums& /*sums*/) const override {}
  absl::Status MergeSums(const v1::ColumnSums& /*sums*/) override {
    return absl::OkStatus();
  }

  absl::Status FinishFeature(
      const FitTotals& totals, v1::Feature& feature,
      std::vector<std::string>& /*notes*/) const override {
    const v1::ImageOptions& options = input().spec.image();
    v1::Image& image = *feature.mutable_image();
    image.set_channels(options.channels());
    SetTrainingOptions(options, image);
    if (const auto& model = totals.PretrainedOf(feature.input());
        model.has_image())
      *image.mutable_pretrained() = model.image();
    return SettleGeometry(input(), image);
  }
};

class ImagePacker final : public ColumnPacker {
 public:
  explicit ImagePacker(const v1::Image& image)
      : image_(image),
        crops_(Augments(image, v1::ImageOptions::AUGMENTATION_CROP)) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& interrupted,
                    v1::Unseen& /*unseen*/) override {
    ABSL_ASSIGN_OR_RETURN(const FileCells read,
                          ReadFileCells(target.batch, target.column()));
    return ForEachInParallel(
        std::ssize(target.rows), options.threads, interrupted,
        [&](int64_t i, int /*thread*/, const Interrupted& stop) {
          if (stop()) return absl::CancelledError();
          const FileCell& cell = read.cells[target.rows[i]];
          const absl::StatusOr<Picture> picture =
              DecodePicture(cell.bytes.value_or(""), image_.channels());
          if (!picture.ok()) {
            return FileCellError(
                target.CellName(i), cell,
                absl::StrCat(picture.status().message(), OrSkipBroken()));
          }
          if (crops_ && options.is_augmented &&
              options.is_augmented(target.rows[i])) {
            PackCanvas(picture->view(), image_, target.At(i));
          } else {
            PackMiddle(picture->view(), image_, target.At(i));
          }
          return absl::OkStatus();
        });
  }

 private:
  const v1::Image& image_;
  const bool crops_;
};

std::vector<std::string> AugmentationNames(const v1::Image& image) {
  std::vector<std::string> names;
  for (const auto& [way, name] :
       {std::pair(v1::ImageOptions::AUGMENTATION_CROP, "crop"),
        {v1::ImageOptions::AUGMENTATION_FLIP, "flip"},
        {v1::ImageOptions::AUGMENTATION_COLOR, "color"}}) {
    if (Augments(image, way)) names.emplace_back(name);
  }
  return names;
}

class ImageColumnKind final : public ColumnKind {
 public:
  ImageColumnKind() : ColumnKind({.name = "image", .takes_any_cell = true}) {}

  bool Claims(const v1::ColumnEvidence& /*evidence*/,
              Detection::Reason reason) const override {
    return reason == Detection::kListed;
  }

  std::optional<std::string_view> OnlyColumn(
      const v1::InputSpec& input) const override {
    if (!input.has_image()) return std::nullopt;
    return input.image().column();
  }

  absl::Status Configure(const Detection& /*detection*/, v1::Feature& feature,
                         std::vector<std::string>& /*notes*/) const override {
    feature.mutable_image();
    return absl::OkStatus();
  }

  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<ImageFit>(options);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    return {{.plain = ElementCount(ShapeAlone(column))}};
  }

  int64_t PixelFloats(const ColumnEncoding& column) const override {
    return PackedImageFloats(column.feature.image());
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    return std::make_unique<ImagePacker>(column.feature.image());
  }

  Shape ShapeAlone(const ColumnEncoding& column) const override {
    return ImageShape(column.feature.image());
  }

  std::string UnseenNote(const ColumnEncoding& /*column*/,
                         const v1::Unseen& unseen) const override {
    return BrokenImagesNote(unseen.count(), unseen.value());
  }

  bool IsSound(const ColumnEncoding& column) const override {
    const v1::Image& image = column.feature.image();
    return !column.encoding.has_window() &&
           std::min(image.height(), image.width()) >= 1 &&
           std::max(image.height(), image.width()) <= kMaxImageSize &&
           (image.channels() == 1 || image.channels() == 3) &&
           v1::Image::Filter_IsValid(image.filter()) &&
           image.crop_fraction() >= 0.25 && image.crop_fraction() <= 1;
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& /*spec*/) const override {
    const v1::Image& image = column.feature.image();
    const std::string filter =
        image.filter() == v1::Image::FILTER_BICUBIC ? "bicubic" : "bilinear";
    const std::vector<std::string> ways = AugmentationNames(image);
    std::string text =
        absl::StrCat(ShapeText(ImageShape(image)), " from 0 to 1: resized (",
                     filter, ") and cut to its middle",
                     image.crop_fraction() < 1
                         ? absl::StrFormat(" %g%%", 100 * image.crop_fraction())
                         : "");
    if (!ways.empty()) {
      absl::StrAppend(&text, "; in training, random ",
                      absl::StrJoin(ways, ", "));
    }
    ColumnDescription description = {
        .encoding = std::move(text),
        .fields = {{"shape", ImageShape(image)},
                   {"filter", filter},
                   {"crop_fraction", image.crop_fraction()},
                   {"augment", ways},
                   {"on_error", image.skips_broken() ? "skip" : "fail"}}};
    if (!image.has_pretrained()) return description;
    const v1::ResNet& model = image.pretrained();
    const std::string name =
        model.name() + (model.has_commit() ? " at " + model.commit() : "");
    absl::StrAppend(&description.encoding, "; for ", Printable(name));
    description.fields.emplace_back("pretrained", name);
    return description;
  }
};

}  // namespace

const ColumnKind& ImageKind() {
  static const ColumnKind& kind = *new ImageColumnKind;
  return kind;
}

}  // namespace lockstep
