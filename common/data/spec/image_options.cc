#include "common/data/spec/image_options.h"

#include <algorithm>

#include "common/base/messages.h"

namespace lockstep {

bool HasImages(const v1::DataSpec& data) {
  return data.has_image() ||
         std::ranges::any_of(data.inputs(), &v1::InputSpec::has_image);
}

bool HasImages(const v1::Encoding& encoding) {
  return std::ranges::any_of(encoding.features(), &v1::Feature::has_image);
}

void SetTrainingOptions(const v1::ImageOptions& options, v1::Image& image) {
  *image.mutable_augment() = options.augment();
  image.clear_skips_broken();
  if (SkipsBroken(options)) image.set_skips_broken(true);
}

std::string BrokenImagesNote(int64_t rows, std::string_view first_error) {
  return absl::StrFormat("skipped %s with a broken image%s %s",
                         Counted(rows, "row"),
                         rows == 1 ? ":" : "; the first is", first_error);
}

std::string OrSkipBroken(std::string_view key) {
  return absl::StrFormat(", or set %s.image.on_error to skip", key);
}

}  // namespace lockstep
