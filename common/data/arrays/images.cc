#include "common/data/arrays/images.h"

#include <csetjmp>
#include <cstdint>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "png.h"
#include "turbojpeg.h"

namespace lockstep {
namespace {

// libpng reports an error by longjmp, which skips destructors. So the methods
// that call it have no local that needs one.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : unread_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    png_set_read_fn(png_, this, Supply);
  }
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  bool ReadHeader(bool key_is_alpha) {
    if (setjmp(png_jmpbuf(png_))) return false;
    png_read_info(png_, info_);
    png_set_expand(png_);
    if (!key_is_alpha &&
        (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) == 0)
      png_set_strip_alpha(png_);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    return true;
  }
  bool ReadRows(png_bytepp rows) {
    if (setjmp(png_jmpbuf(png_))) return false;
    png_read_image(png_, rows);
    png_read_end(png_, nullptr);
    return true;
  }

  Shape shape() const {
    return {png_get_image_height(png_, info_), png_get_image_width(png_, info_),
            png_get_channels(png_, info_)};
  }
  int value_bytes() const { return png_get_bit_depth(png_, info_) / 8; }
  absl::Status Error() const {
    return BadInput("is a damaged PNG image (%s); write it again",
                    Printable(error_));
  }

 private:
  static void Supply(png_structp png, png_bytep bytes, size_t size) {
    std::string_view& unread =
        static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "it is cut short");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(bytes), size));
  }
  static void Fail(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  std::string_view unread_;
  std::string error_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

absl::Status DecodePng(std::string_view bytes, bool key_is_alpha,
                       ArrayValue& image) {
  PngReader png(bytes);
  if (!png.ReadHeader(key_is_alpha)) return png.Error();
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
