#include "common/data/pixels/jpeg_reader.h"

#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "jerror.h"

namespace lockstep {

JpegReader::JpegReader(std::string_view bytes) : bytes_(bytes) {
  jpeg_.err = jpeg_std_error(&errors_);
  jpeg_.client_data = this;
  errors_.error_exit = Fail;
  errors_.emit_message = Warn;
  progress_.progress_monitor = LimitScans;
}

bool JpegReader::ReadHeader(bool small) {
  if (setjmp(on_error_)) return false;
  jpeg_create_decompress(&jpeg_);
  jpeg_.progress = &progress_;
  jpeg_mem_src(&jpeg_, reinterpret_cast<const uint8_t*>(bytes_.data()),
               bytes_.size());
  jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&jpeg_, TRUE);
  jpeg_.dct_method = JDCT_ISLOW;
  if (small) jpeg_.scale_denom = 8 * jpeg_.scale_num;
  jpeg_calc_output_dimensions(&jpeg_);
  // Without a known colour space, the channels would be taken for RGB or CMYK.
  if (jpeg_.out_color_space == JCS_UNKNOWN)
    ERREXIT(&jpeg_, JERR_CONVERSION_NOTIMPL);
  return true;
}

bool JpegReader::ReadRows(uint8_t* values) {
  if (setjmp(on_error_)) return false;
  jpeg_start_decompress(&jpeg_);
  while (jpeg_.output_scanline < jpeg_.output_height) {
    JSAMPROW row = values + int64_t{jpeg_.output_scanline} *
                                jpeg_.output_width * jpeg_.output_components;
    jpeg_read_scanlines(&jpeg_, &row, 1);
  }
  return true;
}

std::string_view JpegReader::exif() const {
  for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr;
       marker = marker->next) {
    std::string_view data(reinterpret_cast<const char*>(marker->data),
                          marker->data_length);
    if (absl::ConsumePrefix(&data, std::string_view("Exif\0\0", 6)))
      return data;
  }
  return {};
}

absl::Status JpegReader::Error() const {
  return BadInput("is a JPEG image that cannot be read (%s); write it again",
                  Printable(error_));
}

void JpegReader::Fail(j_common_ptr jpeg) {
  JpegReader& reader = *static_cast<JpegReader*>(jpeg->client_data);
  if (reader.error_[0] == '\0') jpeg->err->format_message(jpeg, reader.error_);
  std::longjmp(reader.on_error_, 1);
}

// After a warning libjpeg goes on, and makes up the pixels that it lacks. Only
// the oddities that lose no pixel may pass. Cameras and editors do write those.
void JpegReader::Warn(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
      code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
    Fail(jpeg);
}

// A progressive image with very many scans takes very long to decode.
void JpegReader::LimitScans(j_common_ptr jpeg) {
  constexpr int kMaxScans = 500;
  JpegReader& reader = *static_cast<JpegReader*>(jpeg->client_data);
  if (reader.jpeg_.input_scan_number <= kMaxScans) return;
  absl::SNPrintF(reader.error_, sizeof(reader.error_), "it has over %d scans",
                 kMaxScans);
  Fail(jpeg);
}

}  // namespace lockstep
