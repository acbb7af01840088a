#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/statistics.h>

#include <array>
#include <cstring>

#include "core/data/image.hpp"
#include "core/data/sources/parquet_file.hpp"

namespace core {
namespace {

constexpr int64_t kReadBufferBytes = 8 << 20;  // so that a huge row group is never whole in memory
constexpr int64_t kRowsAtOnce = 256;

// Arrow would make it into a text, and an outage must stay what it is.
thread_local std::exception_ptr failure_to_read;

class RangeFile : public arrow::io::RandomAccessFile {
 public:
  RangeFile(int64_t bytes, ParquetFile::ReadRange read) : bytes_(bytes), read_(std::move(read)) {}

  using RandomAccessFile::ReadAt;

  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t offset, int64_t bytes) override {
    try {
      return arrow::Buffer::FromString(read_(offset, bytes));
    } catch (...) {
      failure_to_read = std::current_exception();
      return arrow::Status::IOError("it cannot be read");
    }
  }

  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t bytes, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const auto part, ReadAt(offset, bytes));
    std::memcpy(out, part->data(), part->size());
    return part->size();
  }

  arrow::Result<int64_t> GetSize() override { return bytes_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  // Parquet's reader names a place in each of its calls.
  arrow::Status Seek(int64_t /*offset*/) override { return has_no_position(); }
  arrow::Result<int64_t> Tell() const override { return has_no_position(); }
  arrow::Result<int64_t> Read(int64_t /*bytes*/, void* /*out*/) override { return has_no_position(); }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t /*bytes*/) override { return has_no_position(); }

 private:
  static arrow::Status has_no_position() { return arrow::Status::NotImplemented("this file has no position"); }

  int64_t bytes_;
  ParquetFile::ReadRange read_;
};

template <class Step>
auto guarded(const Step& step) {
  failure_to_read = nullptr;
  try {
    return step();
  } catch (const parquet::ParquetException& error) {
    if (failure_to_read) std::rethrow_exception(std::exchange(failure_to_read, nullptr));
    const std::string why = error.what();
    throw BadImage("is cut off or damaged: " + why.substr(0, why.find('\n')));
  }
}

ParquetColumn::Kind kind_of(const parquet::ColumnDescriptor& column) {
  using Kind = ParquetColumn::Kind;
  if (column.max_repetition_level() > 0) return Kind::kOther;
  const parquet::LogicalType& meaning = *column.logical_type();
  switch (column.physical_type()) {
    case parquet::Type::BYTE_ARRAY: return meaning.is_none() ? Kind::kBytes : Kind::kText;
    case parquet::Type::BOOLEAN:
    case parquet::Type::INT32:
    case parquet::Type::INT64: return meaning.is_none() || meaning.is_int() ? Kind::kWholeNumber : Kind::kOther;
    default: return Kind::kOther;
  }
}

void hand_over(const parquet::ByteArray& value, const ParquetFile::TakeValue& take) {
  take(std::string_view(reinterpret_cast<const char*>(value.ptr), value.len));
}

void hand_over(int64_t value, const ParquetFile::TakeValue& take) { take(std::to_string(value)); }

template <class Reader>
void read_values(parquet::ColumnReader& untyped, int64_t rows, const ParquetFile::TakeValue& take) {
  auto& column = dynamic_cast<Reader&>(untyped);
  const int16_t present = column.descr()->max_definition_level();
  std::array<typename Reader::T, kRowsAtOnce> values{};
  std::array<int16_t, kRowsAtOnce> levels{};
  while (rows > 0) {
    int64_t with_values = 0;
    const int64_t count =
        column.ReadBatch(std::min(rows, kRowsAtOnce), levels.data(), nullptr, values.data(), &with_values);
    if (count == 0) throw parquet::ParquetException("a column has fewer rows than its row group");
    for (int64_t row = 0, value = 0; row < count; ++row) {
      if (levels.at(row) == present && value < with_values) {
        hand_over(values.at(value++), take);
      } else {
        take(std::nullopt);
      }
    }
    rows -= count;
  }
}

class ArrowParquetFile : public ParquetFile {
 public:
  ArrowParquetFile(int64_t bytes, ReadRange read) {
    parquet::ReaderProperties properties(arrow::system_memory_pool());
    properties.enable_buffered_stream();
    properties.set_buffer_size(kReadBufferBytes);
    properties.set_page_checksum_verification(true);
    reader_ = parquet::ParquetFileReader::Open(std::make_shared<RangeFile>(bytes, std::move(read)), properties);
    metadata_ = reader_->metadata();
    for (int column = 0; column < metadata_->num_columns(); ++column) {
      const parquet::ColumnDescriptor& described = *metadata_->schema()->Column(column);
      columns.push_back({described.path()->ToDotString(), kind_of(described)});
    }
    if (const auto& notes = metadata_->key_value_metadata()) features = notes->Get("huggingface").ValueOr("");
  }

  int64_t row_groups() const override { return metadata_->num_row_groups(); }

  int64_t rows(int64_t group) const override {
    return guarded([&] { return metadata_->RowGroup(static_cast<int>(group))->num_rows(); });
  }

  int64_t unpacked_bytes(int64_t group, size_t column) const override {
    return guarded([&] {
      return metadata_->RowGroup(static_cast<int>(group))
          ->ColumnChunk(static_cast<int>(column))
          ->total_uncompressed_size();
    });
  }

  bool is_known_to_have_nulls(int64_t group, size_t column) const override {
    return guarded([&] {
      const auto chunk = metadata_->RowGroup(static_cast<int>(group))->ColumnChunk(static_cast<int>(column));
      const auto statistics = chunk->statistics();
      return statistics && statistics->HasNullCount() && statistics->null_count() > 0;
    });
  }

  void read(int64_t group, size_t column, const TakeValue& take) const override {
    const int64_t count = rows(group);
    guarded([&] {
      const auto reader = reader_->RowGroup(static_cast<int>(group))->Column(static_cast<int>(column));
      switch (reader->type()) {
        case parquet::Type::BOOLEAN: return read_values<parquet::BoolReader>(*reader, count, take);
        case parquet::Type::INT32: return read_values<parquet::Int32Reader>(*reader, count, take);
        case parquet::Type::INT64: return read_values<parquet::Int64Reader>(*reader, count, take);
        default: return read_values<parquet::ByteArrayReader>(*reader, count, take);
      }
    });
  }

 private:
  std::unique_ptr<parquet::ParquetFileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] OpenParquet sslrun_open_parquet;

void sslrun_open_parquet(int64_t bytes, ParquetFile::ReadRange read, std::unique_ptr<ParquetFile>& opened) {
  opened = guarded([&] { return std::make_unique<ArrowParquetFile>(bytes, std::move(read)); });
}

}  // namespace core
