#include "common/data/arrays/images.h"

#include <cstdint>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/arrays/png_reader.h"
#include "turbojpeg.h"

namespace lockstep {

absl::Status DecodePng(std::string_view bytes, bool key_is_alpha,
                       ArrayValue& image) {
  PngReader png(bytes);
  const auto transform = [&](png_structp reader, png_infop info) {
    if (!key_is_alpha &&
        (png_get_color_type(reader, info) & PNG_COLOR_MASK_ALPHA) == 0)
      png_set_strip_alpha(reader);
  };
  if (!png.ReadHeader(transform)) return png.Error();
  image.shape = png.shape();
  ABSL_RETURN_IF_ERROR(CheckCellShape(image.shape));
  image.values.resize(ElementCount(image.shape));
  std::vector<uint8_t> stored(image.values.size() * png.value_bytes());
  std::vector<png_bytep> rows(image.shape[0]);
  for (size_t row = 0; row < rows.size(); ++row)
    rows[row] = &stored[row * (stored.size() / rows.size())];
  if (!png.ReadRows(rows.data())) return png.Error();
  const bool wide = png.value_bytes() == 2;
  for (size_t i = 0; i < image.values.size(); ++i) {
    image.values[i] =
        wide ? stored[2 * i] * 256 + stored[2 * i + 1] : stored[i];
  }
  return absl::OkStatus();
}

absl::Status DecodeJpeg(std::string_view bytes, ArrayValue& image) {
  tjhandle jpeg = tj3Init(TJINIT_DECOMPRESS);
  const absl::Cleanup destroy = [&] { tj3Destroy(jpeg); };
  const auto error = [&] {
    return BadInput(
        "is a JPEG image that cannot be read (%s); write it again, in RGB or "
        "grey",
        tj3GetErrorStr(jpeg));
  };
  // A truncated image is only a warning, and would be filled up with grey.
  tj3Set(jpeg, TJPARAM_STOPONWARNING, 1);
  // A progressive image with very many scans takes very long to decode.
  tj3Set(jpeg, TJPARAM_SCANLIMIT, 500);
  const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
  if (tj3DecompressHeader(jpeg, data, bytes.size()) != 0) return error();
  const bool grey = tj3Get(jpeg, TJPARAM_COLORSPACE) == TJCS_GRAY;
  image.shape = {tj3Get(jpeg, TJPARAM_JPEGHEIGHT),
                 tj3Get(jpeg, TJPARAM_JPEGWIDTH), grey ? 1 : 3};
  if (image.shape[0] < 1) return BadInput("is a JPEG file without an image");
  ABSL_RETURN_IF_ERROR(CheckCellShape(image.shape));
  std::vector<uint8_t> stored(ElementCount(image.shape));
  if (tj3Decompress8(jpeg, data, bytes.size(), stored.data(), 0,
                     grey ? TJPF_GRAY : TJPF_RGB) != 0)
    return error();
  image.values.assign(stored.begin(), stored.end());
  return absl::OkStatus();
}

}  // namespace lockstep
