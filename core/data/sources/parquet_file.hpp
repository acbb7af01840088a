// Reading Parquet. Apache Arrow brings dozens of libraries, so it is in a module that only a run with such a file
// loads.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace core {

struct ParquetColumn {
  enum class Kind { kBytes, kText, kWholeNumber, kOther };

  std::string path;  // a struct's field is "image.bytes"
  Kind kind;
};

// Any thread may call it. All of it throws BadImage, and what the `ReadRange` throws.
class ParquetFile {
 public:
  using ReadRange = std::function<std::string(int64_t offset, int64_t bytes)>;

  // It gets nothing for a null, and a number as its digits.
  using TakeValue = std::function<void(std::optional<std::string_view>)>;

  virtual ~ParquetFile() = default;

  virtual int64_t row_groups() const = 0;
  virtual int64_t rows(int64_t group) const = 0;
  virtual int64_t unpacked_bytes(int64_t group, size_t column) const = 0;
  virtual bool is_known_to_have_nulls(int64_t group, size_t column) const = 0;

  // Each row's value, in order. The column must not be of kOther.
  virtual void read(int64_t group, size_t column, const TakeValue& take) const = 0;

  std::vector<ParquetColumn> columns;
  std::string features;  // the JSON that Hugging Face's datasets writes, if any
};

// The module's one symbol, sslrun_open_parquet.
using OpenParquet = void(int64_t bytes, ParquetFile::ReadRange read, std::unique_ptr<ParquetFile>& opened);

}  // namespace core
