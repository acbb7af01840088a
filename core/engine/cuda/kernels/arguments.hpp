// What the host gives each GPU kernel. NVRTC reads this too, so it includes nothing.
//
// A kernel is compiled once for each element type T: float, bf16 and fp16. `void*` stands for T*. Matrices are
// row-major, their width is a multiple of 8, and they start on 16 bytes. No kernel uses atomics, so results repeat.
#pragma once

namespace core {

// ---- tensor_lists.cu: one launch for many tensors of any size and alignment, a block for each chunk ----

constexpr int kListChunk = 4096;
constexpr int kListThreads = 256;
constexpr int kLongestList = 320;  // a launch may have 32 KB of arguments

struct ListEntry {
  void* tensors[4];
  long long count;
  float numbers[4];
  int taps;    // above 1 for a filter whose T side is channels-last: its height times its width
  int inputs;  // and its input channels
};

struct ListArguments {
  int size;
  float numbers[4];
  double* chunk_sums;
  double* sums;
  int ends[kLongestList];  // in chunks
  ListEntry entries[kLongestList];
};

// ---- columns.cu ----

// A block has this many threads: across for 8 columns each, and down for rows. The grid is (columns, parts, groups).
constexpr int kColumnThreads = 256;

struct PartsArguments {
  const float* parts;  // [matrices, count, width]
  float* sums;         // [matrices, width]
  void* rounded;       // the same again, or null
  int count;
  int width;
};

struct ColumnArguments {
  const void* x;
  const void* dy;
  void* result;
  float* parts;  // [parts, width]
  long long rows;
  int width;
};

// ---- batch_norm.cu: on [groups, rows, channels], where each group has statistics of its own ----

struct BatchNormArguments {
  const void* x;
  const void* shortcut;     // or null; with one there is a ReLU
  unsigned char* positive;  // with a shortcut: a bit for each element of y
  void* y;
  const float* weight;
  const float* bias;
  float* parts;           // [groups, 2, parts, channels]
  float* centres;         // [groups, channels]
  const float* moments;   // [groups, 2, channels]: the sums of x - centre and of its square
  const float* all_rows;  // of all ranks, or null
  float* running_mean;    // these three are null unless the statistics are recorded
  float* running_variance;
  long long* batches;

  const void* dy;
  const void* second_dy;  // or null; it is added
  void* dshortcut;
  void* dx;
  const float* own_slopes;  // [groups, 2, channels]: the sums of dy and of dy * (x - mean)
  const float* slopes;      // the same over all ranks
  float* dweight;
  float* dbias;

  long long rows;
  int channels;
  bool relu;
  float epsilon;
  float momentum;
};

// ---- images.cu: channels-last, and a thread for 8 elements ----

constexpr int kImageThreads = 256;
constexpr int kMostScaledChannels = 16;

struct BytesArguments {
  const unsigned char* bytes;
  void* result;
  long long count;
  int channels;
  float mean[kMostScaledChannels];
  float gain[kMostScaledChannels];
};

struct UnfoldArguments {
  const void* images;
  void* result;  // [images, rows, columns, length]
  int count;     // of the images
  int height;
  int width;
  int channels;
  int rows;
  int columns;
  int length;  // kernel * kernel * channels, and zeros up to a multiple of 8
  int kernel;
  int stride;
  int padding;
};

struct MaxPoolArguments {
  void* input;  // or its gradient
  void* output;
  unsigned char* winners;  // shaped as the output
  int images;
  int height;
  int width;
  int channels;
};

// ---- layer_norm.cu: threads go across for 4 columns each, in whole warps, and down for rows ----

constexpr int kLayerNormThreads = 512;
constexpr int kLayerNormForwardRows = 4;  // that a thread takes at once
constexpr int kLayerNormBackwardRows = 2;

// sum = x + gate * scale * change, and y = LayerNorm(sum). Without a change, the sum is x.
struct LayerNormArguments {
  const float* x;
  const void* change;   // these three may be null
  const float* gates;   // by image
  const float* scales;  // by column
  const float* weight;
  const float* bias;
  float* sum;
  void* y;
  void* standardized;  // y before its weight and bias; these two are null if there will be no backward pass
  float* inverse_deviations;

  const void* dy;
  const float* dsum;  // or null
  float* dx;
  void* dchange;
  float* parts;  // [dweight, dbias, the column sums of dchange, dscales; blocks; width]

  int rows;
  int tokens;  // of an image
  int width;
  float epsilon;
};

// ---- attention.cu: a block for each head of each image, and a warp for 16 tokens at a time. T has 16 bits. ----

constexpr int kMostAttentionWarps = 7;

struct AttentionArguments {
  const void* qkv;  // [images, tokens, 3, heads, size]
  void* y;          // [images, tokens, heads, size]
  float* log_sums;  // [images, heads, tokens]: to base 2, of each query's exponentials
  const void* dy;
  void* dqkv;
  float* parts;  // [images, 3 * heads * size]: the column sums of dqkv
  int tokens;
  float scale;
};

// ---- rows.cu: float32 alone ----

constexpr int kSoftmaxThreads = 1024;  // for each row
constexpr int kRowThreads = 256;       // with a warp for each row

struct RowArguments {
  const float* x;
  const float* other;    // shifts by column, targets, or the gradient of the result
  const float* weights;  // by row; null for ones
  float* result;         // may be x
  float* losses;         // by row
  int rows;
  int width;
  float number;
};

}  // namespace core
