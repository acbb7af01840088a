// For kernels in which a thread keeps to 8 columns, and goes down the rows. See kColumnThreads.

DEVICE int first_column() { return 8 * ((blockIdx.x * blockDim.x) + threadIdx.x); }

// Calls use(read(at), at) for this thread's places, with `Ahead` reads under way at once. All blocks move through
// memory together, so a kernel that goes the other way than the one before it finds its first rows in the cache.
template <int Ahead, class Read, class Use>
DEVICE void sweep(long long rows, int width, bool upwards, const Read& read, const Use& use) {
  const int first = (blockIdx.y * blockDim.y) + threadIdx.y;
  const int spacing = gridDim.y * blockDim.y;
  if (first_column() >= width || first >= rows) return;
  const long long step = static_cast<long long>(upwards ? -spacing : spacing) * width;
  long long at = (((blockIdx.z * rows) + (upwards ? rows - 1 - first : first)) * width) + first_column();
  for (int left = static_cast<int>((rows - first + spacing - 1) / spacing); left > 0; left -= Ahead) {
    decltype(read(at)) found[Ahead];
    UNROLLED(i, Ahead) if (i < left) found[i] = read(at + (i * step));
    UNROLLED(i, Ahead) if (i < left) use(found[i], at + (i * step));
    at += Ahead * step;
  }
}

// Adds up the block's rows of threads, into its part of [groups, Count, parts, width].
template <int Count>
DEVICE void store_part(const Floats<8> (&sums)[Count], float* parts, int width) {
  alignas(16) __shared__ float table[Count][8 * kColumnThreads];
  const int thread = (threadIdx.y * blockDim.x) + threadIdx.x;
  UNROLLED(k, Count) store<float>(table[k], 8 * thread, sums[k]);
  __syncthreads();
  const int across = 8 * blockDim.x;
  for (int i = thread; i < Count * across; i += kColumnThreads) {
    const int k = i / across;
    const int column = (blockIdx.x * across) + (i % across);
    float sum = 0;
    for (unsigned y = 0; y < blockDim.y; ++y) sum += table[k][(y * across) + (i % across)];
    const long long row = (((blockIdx.z * Count) + k) * gridDim.y) + blockIdx.y;
    if (column < width) parts[(row * width) + column] = sum;
  }
}
