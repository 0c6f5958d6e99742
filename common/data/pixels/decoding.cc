#include "common/data/pixels/decoding.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/arrays/png_reader.h"
#include "common/data/paths/limits.h"
#include "common/data/pixels/jpeg_reader.h"
#include "common/data/pixels/orientation.h"

namespace lockstep {
namespace {

constexpr std::string_view kJpegStart = "\xFF\xD8\xFF";
constexpr std::string_view kPngStart = "\x89PNG";

// A picture as its file has it. It may have the four channels of CMYK.
struct StoredPicture {
  Picture picture;
  int orientation = 1;
};

absl::Status CheckPixels(int64_t pixels) {
  if (pixels <= kMaxImagePixels) return absl::OkStatus();
  return BadInput("has %s pixels, over the limit of %s; shrink it",
                  Grouped(pixels), Grouped(kMaxImagePixels));
}

Picture BlankPicture(const Shape& shape) {
  return {shape[0], shape[1], static_cast<int>(shape[2]),
          std::vector<uint8_t>(shape[0] * shape[1] * shape[2])};
}

absl::StatusOr<StoredPicture> ReadJpeg(std::string_view bytes, bool small) {
  JpegReader jpeg(bytes);
  if (!jpeg.ReadHeader(small)) return jpeg.Error();
  ABSL_RETURN_IF_ERROR(CheckPixels(jpeg.pixels()));
  StoredPicture stored = {BlankPicture(jpeg.shape()),
                          OrientationOf(jpeg.exif())};
  if (!jpeg.ReadRows(stored.picture.values.data())) return jpeg.Error();
  return stored;
}

absl::StatusOr<StoredPicture> ReadPng(std::string_view bytes) {
  PngReader png(bytes);
  if (!png.ReadHeader([](png_structp reader, png_infop /*info*/) {
        png_set_strip_16(reader);
        png_set_strip_alpha(reader);
      }))
    return png.Error();
  const Shape shape = png.shape();
  ABSL_RETURN_IF_ERROR(CheckPixels(shape[0] * shape[1]));
  Picture picture = BlankPicture(shape);
  std::vector<png_bytep> rows(picture.height);
  for (int64_t row = 0; row < picture.height; ++row)
    rows[row] = &picture.values[row * picture.width * picture.channels];
  if (!png.ReadRows(rows.data(), /*late_exif=*/true)) return png.Error();
  return StoredPicture{std::move(picture), OrientationOf(png.exif())};
}

// With `small`, the picture may be smaller than the image.
absl::StatusOr<StoredPicture> ReadStored(std::string_view bytes, bool small) {
  if (bytes.starts_with(kJpegStart)) return ReadJpeg(bytes, small);
  if (bytes.starts_with(kPngStart)) return ReadPng(bytes);
  if (bytes.empty()) return BadInput("is empty; replace it");
  return BadInput("is no JPEG or PNG image; convert it to one");
}

// Calls convert(from, to) for each pixel.
template <typename Convert>
Picture Converted(const Picture& picture, int channels, Convert convert) {
  Picture result = BlankPicture({picture.height, picture.width, channels});
  for (int64_t at = 0; at < picture.height * picture.width; ++at) {
    convert(&picture.values[at * picture.channels],
            &result.values[at * channels]);
  }
  return result;
}

Picture WithChannels(Picture picture, int channels) {
  if (picture.channels == 4) {
    picture = Converted(picture, 3, [](const uint8_t* cmyk, uint8_t* rgb) {
      for (int i = 0; i < 3; ++i) rgb[i] = (cmyk[i] * cmyk[3] + 127) / 255;
    });
  }
  if (picture.channels == channels) return picture;
  if (channels == 1) {
    return Converted(picture, 1, [](const uint8_t* rgb, uint8_t* grey) {
      *grey = GreyOf(rgb);
    });
  }
  return Converted(picture, 3, [](const uint8_t* grey, uint8_t* rgb) {
    rgb[0] = rgb[1] = rgb[2] = *grey;
  });
}

}  // namespace

bool StartsLikeImage(std::string_view bytes) {
  return bytes.starts_with(kJpegStart) || bytes.starts_with(kPngStart);
}

absl::StatusOr<Picture> DecodePicture(std::string_view bytes, int channels) {
  ABSL_ASSIGN_OR_RETURN(StoredPicture stored,
                        ReadStored(bytes, /*small=*/false));
  return Upright(WithChannels(std::move(stored.picture), channels),
                 stored.orientation);
}

absl::Status CheckDecodes(std::string_view bytes) {
  return ReadStored(bytes, /*small=*/true).status();
}

}  // namespace lockstep
