#include "core/data/modules/fits_tiles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/data/modules/module.hpp"
#include "core/data/sources/gzip.hpp"

namespace core {
namespace {

// Zero if there is none.
int column_named(fitsfile* file, std::string name) {
  int column = 0;
  int status = 0;
  return fits_get_colnum(file, CASEINSEN, name.data(), &column, &status) == 0 ? column : 0;
}

// Any algorithm may leave a tile of floats to gzip, in a column of its own.
std::vector<int> gzipped_columns(fitsfile* file) {
  const int main = column_named(file, "COMPRESSED_DATA");
  if (main == 0) fail_to_decode("a FITS file", "its compressed image has no data");
  std::array<char, FLEN_VALUE> algorithm{};
  int status = 0;
  check_fits(fits_read_key(file, TSTRING, "ZCMPTYPE", algorithm.data(), nullptr, &status));
  std::vector<int> columns = {column_named(file, "GZIP_COMPRESSED_DATA"), algorithm[0] == 'G' ? main : 0};
  std::erase(columns, 0);
  return columns;
}

// Given a stream that ends early, CFITSIO asks for more and more memory without end.
void check_gzipped_tile(fitsfile* file, int column, int64_t row, size_t most) {
  LONGLONG size = 0;
  int status = 0;
  check_fits(fits_read_descriptll(file, column, row, &size, nullptr, &status));
  if (size == 0) return;
  if (size < 0 || size > (2 * static_cast<LONGLONG>(most)) + 1024) fail_to_decode("a FITS file", "a tile is too long");
  std::string bytes(static_cast<size_t>(size), '\0');
  check_fits(fits_read_col(file, TBYTE, column, row, 1, size, nullptr, bytes.data(), nullptr, &status));
  try {
    if (gunzip(bytes, most + 1).size() > most) fail_to_decode("a FITS file", "a tile is too long");
  } catch (const GzipError& error) {
    fail_to_decode("a FITS file", std::string("a tile ") + error.what());
  }
}

}  // namespace

// CFITSIO divides by these numbers of a compressed image as soon as it turns to its header.
void check_tiling(std::string_view header) {
  constexpr size_t kCard = 80;
  const bool is_rice = header.substr(0, header.find("END     ")).find("'RICE_") != std::string_view::npos;
  double tile = 1;
  for (; header.size() >= kCard && !header.starts_with("END     "); header.remove_prefix(kCard)) {
    const bool is_tile = header.starts_with("ZTILE");
    const bool is_block = is_rice && (header.starts_with("ZVAL1 ") || header.starts_with("ZVAL2 "));
    if (!is_tile && !is_block && !header.starts_with("ZNAXIS")) continue;
    const std::string value(header.substr(9, kCard - 9));
    char* end = nullptr;
    const double number = std::strtod(value.c_str(), &end);
    if (is_tile) tile *= number;
    if (number >= 1 && std::max(number, tile) < kMaxImageBytes && (*end == ' ' || *end == '/')) continue;
    fail_to_decode("a FITS file", fmt::format("its {} is not a size", header.substr(0, header.find_first_of(" ="))));
  }
}

// Each tile is a row of the table, and the first axis changes fastest.
void check_tiles(fitsfile* file, const FitsImage& image, std::span<const long> first, std::span<const long> last) {
  const std::vector<int> columns = gzipped_columns(file);
  if (columns.empty()) return;
  std::vector<int64_t> rows = {0};
  size_t most = sizeof(double);
  for (size_t axis = image.axes.size(); axis-- > 0;) {
    const int64_t length = image.tile[axis];
    const int64_t along = (image.axes[axis] + length - 1) / length;
    most *= static_cast<size_t>(length);
    for (const int64_t outer : std::exchange(rows, {})) {
      for (int64_t place = (first[axis] - 1) / length; place <= (last[axis] - 1) / length; ++place)
        rows.push_back((outer * along) + place);
    }
  }
  for (const int column : columns) {
    for (const int64_t row : rows) check_gzipped_tile(file, column, row + 1, most);
  }
}

}  // namespace core
