// TensorBoard's event files: records with checksums, each holding one Event as a protocol buffer. The few
// fields are written directly, since a hook in a pack may need no libprotobuf.so.
#pragma once

#include <bit>
#include <boost/crc.hpp>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

static_assert(std::endian::native == std::endian::little, "numbers are written as they lie in memory");

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// A field starts with its number and the way its value is written.
inline std::string integer_field(uint64_t number, uint64_t value) { return varint(number << 3) + varint(value); }
inline std::string double_field(uint64_t number, double value) { return varint(number << 3 | 1) + bytes_of(value); }
inline std::string float_field(uint64_t number, float value) { return varint(number << 3 | 5) + bytes_of(value); }
inline std::string bytes_field(uint64_t number, const std::string& value) {
  return varint(number << 3 | 2) + varint(value.size()) + value;
}

// CRC-32C, rotated and offset as the format asks.
inline std::string checksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes_of<uint32_t>(std::rotr<uint32_t>(crc.checksum(), 15) + 0xA282EAD8U);
}

// One record, for an Event with the time, the step, and `content` as its other fields.
inline std::string event_record(int64_t step, const std::string& content) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string event = double_field(1, now.count()) + integer_field(2, static_cast<uint64_t>(step)) + content;
  const std::string length = bytes_of<uint64_t>(event.size());
  return length + checksum(length) + event + checksum(event);
}

inline std::string file_version() { return bytes_field(3, "brain.Event:2"); }

// SessionLog.START: a reader forgets what it has seen from this event's step on.
inline std::string session_start() { return bytes_field(7, integer_field(1, 1)); }

// A Summary is the concatenation of its values.
inline std::string summary(const std::string& values) { return bytes_field(5, values); }
inline std::string scalar(const std::string& tag, double value) {
  return bytes_field(1, bytes_field(1, tag) + float_field(2, static_cast<float>(value)));
}

inline uint64_t take_varint(const std::string& bytes, size_t& at) {
  uint64_t value = 0;
  for (int shift = 0; at < bytes.size() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[at++]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

// In an Event from event_record, the step's varint follows 9 bytes of time and 1 of its own field's number.
inline int64_t step_of(const std::string& event) {
  size_t at = 10;
  return static_cast<int64_t>(take_varint(event, at));
}

// Whether an Event from event_record is a Summary that starts with an image, a histogram or a text.
inline bool is_media(const std::string& event) {
  size_t at = 10;
  const auto next_varint = [&] { return take_varint(event, at); };
  next_varint();  // the step
  if (next_varint() != (5 << 3 | 2)) return false;
  // The Summary's length, its first value's field and length, and the field of that one's tag.
  for (int i = 0; i < 4; ++i) next_varint();
  const uint64_t length = next_varint();
  if (at + length >= event.size() || event.compare(at, 9, "_hparams_") == 0) return false;
  return event[at + length] != (2 << 3 | 5);
}

// Cuts a file before its first record that is damaged, or belongs to `step` or a later one. Gives the records of that
// step's media.
inline std::string cut_from_step(const std::filesystem::path& path, int64_t step) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](size_t count) {
    std::string bytes(count, '\0');
    file.read(bytes.data(), static_cast<std::streamsize>(count));
    return bytes;
  };
  uintmax_t kept = 0;
  std::string media;
  bool is_cut = false;
  for (uint64_t length = 0; file.read(reinterpret_cast<char*>(&length), sizeof length);) {
    if (read(4) != checksum(bytes_of(length))) break;
    const std::string event = read(length);
    if (read(4) != checksum(event) || step_of(event) > step) break;
    is_cut |= step_of(event) == step;
    kept += is_cut ? 0 : length + 16;
    if (is_cut && is_media(event)) media += bytes_of(length) + checksum(bytes_of(length)) + event + checksum(event);
  }
  std::filesystem::resize_file(path, kept);
  return media;
}
