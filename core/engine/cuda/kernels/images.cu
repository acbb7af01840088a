// Normalising views that come as bytes, unfolding windows into rows, and the largest of 3x3 with a stride of 2.

struct alignas(8) EightBytes {
  unsigned words[2];

  DEVICE unsigned operator[](int i) const { return (words[i / 4] >> (8 * (i % 4))) & 0xff; }
};

KERNEL(normalize_bytes, BytesArguments, kImageThreads, 1) {
  __shared__ float mean[kMostScaledChannels];
  __shared__ float gain[kMostScaledChannels];
  if (threadIdx.x < kMostScaledChannels) {
    mean[threadIdx.x] = in.mean[threadIdx.x];
    gain[threadIdx.x] = in.gain[threadIdx.x];
  }
  __syncthreads();
  const unsigned thread = (blockIdx.x * kImageThreads) + threadIdx.x;
  if (8LL * thread >= in.count) return;
  const EightBytes bytes = reinterpret_cast<const EightBytes*>(in.bytes)[thread];
  int channel = 8 * (thread % in.channels) % in.channels;
  Floats<8> values;
  UNROLLED(i, 8) {
    values[i] = (static_cast<float>(bytes[i]) - mean[channel]) * gain[channel];
    channel = channel + 1 == in.channels ? 0 : channel + 1;
  }
  store<T>(in.result, 8LL * thread, values);
}

// A thread's place in [images, height, width, channels].
struct PixelPlace {
  int image;
  int row;
  int column;
  int channel;

  DEVICE PixelPlace(int height, int width, int channels) {
    const unsigned thread = (blockIdx.x * kImageThreads) + threadIdx.x;
    const unsigned pixel = thread / (channels / 8);
    channel = 8 * (thread % (channels / 8));
    column = pixel % width;
    row = pixel / width % height;
    image = pixel / width / height;
  }

  DEVICE long long at(int height, int width, int channels, int y, int x) const {
    return ((((static_cast<long long>(image) * height) + y) * width + x) * channels) + channel;
  }
};

// A line of a window is one run of elements in the image.
KERNEL(unfold_windows, UnfoldArguments, kImageThreads, 4) {
  const PixelPlace place(in.rows, in.columns, in.length);
  if (place.image >= in.count) return;
  const int run = in.kernel * in.channels;
  const int line_length = in.width * in.channels;
  const int top = (place.row * in.stride) - in.padding;
  const int left = ((place.column * in.stride) - in.padding) * in.channels;
  const T* image = static_cast<const T*>(in.images) + (static_cast<long long>(place.image) * in.height * line_length);
  int line = place.channel / run;
  int along = place.channel - (line * run);
  Floats<8> values;
  if (((run | line_length | left) & 7) == 0 && in.padding == 0) {
    values = load<T, 8>(image, ((top + line) * line_length) + left + along).floats();
  } else {
    UNROLLED(i, 8) {
      const unsigned y = top + line;
      const unsigned x = left + along;
      const bool is_inside =
          line < in.kernel && y < static_cast<unsigned>(in.height) && x < static_cast<unsigned>(line_length);
      values[i] = is_inside ? load_one<T>(image, (y * line_length) + x) : 0;
      if (++along < run) continue;
      along = 0;
      ++line;
    }
  }
  store<T>(in.result, 8LL * ((blockIdx.x * kImageThreads) + threadIdx.x), values);
}

// The first of equals wins, and a NaN beats all.
KERNEL(max_pool_forward, MaxPoolArguments, kImageThreads, 2) {
  const int height = (in.height + 1) / 2;
  const int width = (in.width + 1) / 2;
  const PixelPlace place(height, width, in.channels);
  if (place.image >= in.images) return;
  Floats<8> best;
  unsigned winners[8];
  UNROLLED(i, 8) {
    best[i] = -infinity();
    winners[i] = 4;
  }
  UNROLLED(tap, 9) {
    const int y = (2 * place.row) + (tap / 3) - 1;
    const int x = (2 * place.column) + (tap % 3) - 1;
    const bool is_inside = y >= 0 && y < in.height && x >= 0 && x < in.width;
    const long long at = place.at(in.height, in.width, in.channels, is_inside ? y : 0, is_inside ? x : 0);
    const Floats<8> values = load<T, 8>(in.input, at).floats();
    UNROLLED(i, 8) {
      if (!is_inside || !(values[i] > best[i] || values[i] != values[i])) continue;
      best[i] = values[i];
      winners[i] = tap;
    }
  }
  const long long at = place.at(height, width, in.channels, place.row, place.column);
  store<T>(in.output, at, best);
  EightBytes bytes = {};
  UNROLLED(i, 8) bytes.words[i / 4] |= winners[i] << (8 * (i % 4));
  *reinterpret_cast<EightBytes*>(in.winners + at) = bytes;
}

// A thread takes the 2x2 pixels at the centre of one window and beyond it, which four windows touch.
KERNEL(max_pool_backward, MaxPoolArguments, kImageThreads, 2) {
  const int height = (in.height + 1) / 2;
  const int width = (in.width + 1) / 2;
  const PixelPlace place(height, width, in.channels);
  if (place.image >= in.images) return;
  Floats<8> dx[4] = {};
  UNROLLED(window, 4) {
    const int down = window / 2;
    const int right = window % 2;
    const bool is_inside = place.row + down < height && place.column + right < width;
    const long long at = place.at(height, width, in.channels, place.row + (is_inside ? down : 0),
                                  place.column + (is_inside ? right : 0));
    const Floats<8> dy = load<T, 8>(in.output, at).floats();
    const EightBytes winners = *reinterpret_cast<const EightBytes*>(in.winners + at);
    UNROLLED(pixel, 4) {
      const int y = 1 + (pixel / 2) - (2 * down);
      const int x = 1 + (pixel % 2) - (2 * right);
      if (y < 0 || x < 0) continue;
      UNROLLED(i, 8) if (is_inside && winners[i] == static_cast<unsigned>((3 * y) + x)) dx[pixel][i] += dy[i];
    }
  }
  UNROLLED(pixel, 4) {
    const int y = (2 * place.row) + (pixel / 2);
    const int x = (2 * place.column) + (pixel % 2);
    if (y < in.height && x < in.width) store<T>(in.input, place.at(in.height, in.width, in.channels, y, x), dx[pixel]);
  }
}
