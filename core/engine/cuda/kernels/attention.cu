// Attention over the few hundred tokens of an image. Two of a head's matrices fit in shared memory whole, so one block
// does all of a head, reads the packed qkv as it is, and writes its gradient without atomics.
//
// A lane's values of a product [16, 8] are those of the rows lane / 4 and 8 more, in the columns 2 * (lane % 4) and
// the next.
#if ELEMENT != 0

// Size is that of a head. Shared memory holds two matrices, a strip of 16 rows for each warp, and then any floats.
template <int Size>
struct AttentionHead {
  static constexpr int kChunks = Size / 8;  // of 16 bytes, in a row
  static constexpr int kSteps = Size / 16;
  static constexpr int kRowBytes = 2 * Size;

  // 16 rows: as they are read from memory, as the left side of a product, and as a sum of products.
  struct Strip {
    Packed<T, 8> chunks[kSteps];
  };
  struct Left {
    unsigned steps[kSteps][4];
  };
  struct Sums {
    float tiles[kChunks][4];
  };

  int tokens;
  int padded = (tokens + 15) / 16 * 16;
  int lane = threadIdx.x % 32;
  int warp = threadIdx.x / 32;
  int warps = blockDim.x / 32;
  int width = gridDim.x * Size;
  int second = padded * kRowBytes;
  int own = (2 * second) + (16 * warp * kRowBytes);

  // Where this head starts in a tensor of so many widths to a token.
  DEVICE long long start(int widths) const {
    return (static_cast<long long>(blockIdx.y) * tokens * widths * width) + (blockIdx.x * Size);
  }
  DEVICE long long first_log_sum() const {
    return ((static_cast<long long>(blockIdx.y) * gridDim.x) + blockIdx.x) * tokens;
  }
  DEVICE float* floats() const {
    return reinterpret_cast<float*>(shared_memory() + (2 * second) + (16 * warps * kRowBytes));
  }

  // The chunks of a row are shuffled, so that those of one column in 8 rows lie in different banks.
  static DEVICE int place(int row, int chunk) {
    return (row * kRowBytes) + (16 * (chunk ^ (Size == 64 ? row & 7 : (row >> 1) & 3)));
  }
  DEVICE int fragment(int step) const { return place(lane % 16, (2 * step) + (lane / 16)); }
  DEVICE int strip_row(int i) const { return ((32 * i) + lane) / kChunks; }

  DEVICE void start_matrix(int offset, const T* from, int stride) const {
    for (int i = threadIdx.x; i < padded * kChunks; i += blockDim.x) {
      const int row = i / kChunks;
      start_copy(offset + place(row, i % kChunks), from + (min(row, tokens - 1) * stride) + (8 * (i % kChunks)),
                 row < tokens);
    }
  }

  DEVICE Strip read(const T* from, int stride, int first) const {
    Strip strip = {};
    UNROLLED(i, kSteps) {
      const int row = first + strip_row(i);
      if (row < tokens) strip.chunks[i] = load<T, 8>(from, (row * stride) + (8 * (lane % kChunks)));
    }
    return strip;
  }

  DEVICE Left as_left(const Strip& strip) const {
    __syncwarp();
    UNROLLED(i, kSteps) {
      *reinterpret_cast<Packed<T, 8>*>(shared_memory() + own + place(strip_row(i), lane % kChunks)) = strip.chunks[i];
    }
    __syncwarp();
    Left left;
    UNROLLED(step, kSteps) load_matrices(left.steps[step], own + fragment(step));
    return left;
  }

  // The products of the left's rows with the 16 rows at `offset`.
  DEVICE void dots(float (&scores)[2][4], const Left& left, int offset) const {
    UNROLLED(i, 8) scores[i / 4][i % 4] = 0;
    UNROLLED(step, kSteps) {
      unsigned m[4];
      load_matrices(m, offset + fragment(step));
      multiply_add(scores[0], left.steps[step], m[0], m[2]);
      multiply_add(scores[1], left.steps[step], m[1], m[3]);
    }
  }

  // Adds the 16 rows at `offset`, mixed by the weights.
  DEVICE void mix(Sums& sums, const float (&weights)[2][4], int offset) const {
    unsigned left[4];
    UNROLLED(i, 4) left[i] = pack(weights[i / 2][2 * (i % 2)], weights[i / 2][(2 * (i % 2)) + 1]);
    UNROLLED(step, kSteps) {
      unsigned m[4];
      load_transposed_matrices(m, offset + fragment(step));
      multiply_add(sums.tiles[2 * step], left, m[0], m[1]);
      multiply_add(sums.tiles[(2 * step) + 1], left, m[2], m[3]);
    }
  }

  // Each half of the rows has a factor. It adds the rows to `column_sums`, unless that is null.
  DEVICE void write(T* to, int stride, int first, const Sums& sums, float upper, float lower,
                    float* column_sums) const {
    __syncwarp();
    UNROLLED(chunk, kChunks) UNROLLED(half, 2) {
      const float factor = half == 0 ? upper : lower;
      *reinterpret_cast<unsigned*>(shared_memory() + own + place((lane / 4) + (8 * half), chunk) + (4 * (lane % 4))) =
          pack(sums.tiles[chunk][2 * half] * factor, sums.tiles[chunk][(2 * half) + 1] * factor);
    }
    __syncwarp();
    Floats<8> total = {};
    UNROLLED(i, kSteps) {
      if (first + strip_row(i) >= tokens) continue;
      const Packed<T, 8> chunk = load<T, 8>(shared_memory() + own + place(strip_row(i), lane % kChunks), 0);
      *reinterpret_cast<Packed<T, 8>*>(to + ((first + strip_row(i)) * stride) + (8 * (lane % kChunks))) = chunk;
      const Floats<8> values = chunk.floats();
      UNROLLED(k, 8) total[k] += values[k];
    }
    if (column_sums == nullptr) return;
    UNROLLED(k, 8) {
      UNROLLED(i, Size == 64 ? 2 : 3) total[k] += of_lane(total[k], kChunks << i);
      if (lane < kChunks) column_sums[(8 * lane) + k] += total[k];
    }
  }

  DEVICE int column_of(int tile, int i) const { return (8 * tile) + (2 * (lane % 4)) + (i % 2); }

  // Takes in 16 * Count keys, and rescales what came before if they hold a larger score.
  template <int Count, bool MayEnd>
  DEVICE void attend(const Left& queries, int key, float gain, float (&largest)[2], float (&mass)[2],
                     Sums& sums) const {
    float scores[Count][2][4];
    UNROLLED(k, Count) dots(scores[k], queries, (key + (16 * k)) * kRowBytes);
    if constexpr (MayEnd) {
      UNROLLED(i, 8) if (key + column_of(i / 4, i) >= tokens) scores[0][i / 4][i % 4] = -infinity();
    }
    UNROLLED(half, 2) {
      float most = largest[half];
      UNROLLED(k, Count) UNROLLED(i, 4) most = fmaxf(most, scores[k][i / 2][(2 * half) + (i % 2)]);
      most = fmaxf(most, of_lane(most, 1));
      most = fmaxf(most, of_lane(most, 2));
      const float shrink = fast_exp2((largest[half] - most) * gain);
      largest[half] = most;
      mass[half] *= shrink;
      UNROLLED(chunk, kChunks) UNROLLED(i, 2) sums.tiles[chunk][(2 * half) + i] *= shrink;
      UNROLLED(k, Count) UNROLLED(i, 4) {
        float& score = scores[k][i / 2][(2 * half) + (i % 2)];
        score = fast_exp2(fmaf(score, gain, -most * gain));
        mass[half] += score;
      }
    }
    UNROLLED(k, Count) mix(sums, scores[k], second + ((key + (16 * k)) * kRowBytes));
  }

  // Every warp has a first strip, and reads it while the matrices are on their way.
  DEVICE void await_matrices(int first) const {
    if (first != 16 * warp) return;
    finish_copies();
    __syncthreads();
  }

  DEVICE void forward(const AttentionArguments& in) const {
    const T* q = static_cast<const T*>(in.qkv) + start(3);
    start_matrix(0, q + width, 3 * width);
    start_matrix(second, q + (2 * width), 3 * width);
    const float gain = in.scale * kLog2e;
    for (int first = 16 * warp; first < tokens; first += 16 * warps) {
      const Left queries = as_left(read(q, 3 * width, first));
      await_matrices(first);
      float largest[2] = {-infinity(), -infinity()};
      float mass[2] = {};
      Sums sums = {};
      int key = 0;
      for (; key + 64 <= tokens; key += 64) attend<4, false>(queries, key, gain, largest, mass, sums);
      for (; key < tokens; key += 16) attend<1, true>(queries, key, gain, largest, mass, sums);
      UNROLLED(half, 2) {
        mass[half] += of_lane(mass[half], 1);
        mass[half] += of_lane(mass[half], 2);
        const int row = first + (lane / 4) + (8 * half);
        if (lane % 4 == 0 && row < tokens)
          in.log_sums[first_log_sum() + row] = (largest[half] * gain) + log2f(mass[half]);
      }
      write(static_cast<T*>(in.y) + start(1), width, first, sums, 1 / mass[0], 1 / mass[1], nullptr);
    }
  }

  // The floats are each query's log_sum, each query's dy . y, and [3, warps, Size] of column sums.
  DEVICE float* column_sums(int part, int of_warp) const {
    return floats() + (2 * padded) + (((part * warps) + of_warp) * Size);
  }

  // With the keys and values in shared memory.
  DEVICE void queries_backward(const AttentionArguments& in, const T* q, const T* dy) const {
    const float gain = in.scale * kLog2e;
    for (int first = 16 * warp; first < tokens; first += 16 * warps) {
      const Strip own_queries = read(q, 3 * width, first);
      const Strip own_dy = read(dy, width, first);
      const Strip own_y = read(static_cast<const T*>(in.y) + start(1), width, first);
      if (lane < 16)
        floats()[first + lane] = first + lane < tokens ? in.log_sums[first_log_sum() + first + lane] : infinity();
      UNROLLED(i, kSteps) {
        const Floats<8> a = own_dy.chunks[i].floats();
        const Floats<8> b = own_y.chunks[i].floats();
        float dot = 0;
        UNROLLED(k, 8) dot += a[k] * b[k];
        UNROLLED(k, Size == 64 ? 3 : 2) dot += of_lane(dot, 1 << k);
        if (lane % kChunks == 0) floats()[padded + first + strip_row(i)] = dot;
      }
      const Left queries = as_left(own_queries);
      const Left slopes = as_left(own_dy);
      await_matrices(first);
      const float* of_row = floats() + first + (lane / 4);
      const float log_sums[2] = {of_row[0], of_row[8]};
      const float means[2] = {of_row[padded], of_row[padded + 8]};
      Sums dq = {};
      const auto take = [&](int key, bool may_end) {
        float scores[2][4];
        float dscores[2][4];
        dots(scores, queries, key * kRowBytes);
        dots(dscores, slopes, second + (key * kRowBytes));
        UNROLLED(tile, 2) UNROLLED(i, 4) {
          const float weight = fast_exp2(fmaf(scores[tile][i], gain, -log_sums[i / 2]));
          const bool is_key = !may_end || key + column_of(tile, i) < tokens;
          dscores[tile][i] = is_key ? weight * (dscores[tile][i] - means[i / 2]) : 0;
        }
        mix(dq, dscores, key * kRowBytes);
      };
      _Pragma("unroll 2") for (int key = 0; key < padded - 16; key += 16) take(key, false);
      take(padded - 16, true);
      write(static_cast<T*>(in.dqkv) + start(3), 3 * width, first, dq, in.scale, in.scale, column_sums(0, warp));
    }
  }

  // With the queries and dy in shared memory. Scores have a row for each key here.
  DEVICE void keys_backward(const AttentionArguments& in, const T* q) const {
    const float gain = in.scale * kLog2e;
    for (int first = 16 * warp; first < tokens; first += 16 * warps) {
      const Strip own_values = read(q + (2 * width), 3 * width, first);
      const Left keys = as_left(read(q + width, 3 * width, first));
      const Left values = as_left(own_values);
      await_matrices(first);
      Sums dk = {};
      Sums dv = {};
      for (int query = 0; query < padded; query += 16) {
        float scores[2][4];
        float dscores[2][4];
        dots(scores, keys, query * kRowBytes);
        dots(dscores, values, second + (query * kRowBytes));
        UNROLLED(tile, 2) {
          const Floats<2> log_sums = load<float, 2>(floats(), query + column_of(tile, 0)).floats();
          const Floats<2> means = load<float, 2>(floats(), padded + query + column_of(tile, 0)).floats();
          UNROLLED(i, 4) {
            scores[tile][i] = fast_exp2(fmaf(scores[tile][i], gain, -log_sums[i % 2]));
            dscores[tile][i] = scores[tile][i] * (dscores[tile][i] - means[i % 2]);
          }
        }
        mix(dv, scores, second + (query * kRowBytes));
        mix(dk, dscores, query * kRowBytes);
      }
      T* dq = static_cast<T*>(in.dqkv) + start(3);
      write(dq + width, 3 * width, first, dk, in.scale, in.scale, column_sums(1, warp));
      write(dq + (2 * width), 3 * width, first, dv, 1, 1, column_sums(2, warp));
    }
  }

  DEVICE void backward(const AttentionArguments& in) const {
    const T* q = static_cast<const T*>(in.qkv) + start(3);
    const T* dy = static_cast<const T*>(in.dy) + start(1);
    start_matrix(0, q + width, 3 * width);
    start_matrix(second, q + (2 * width), 3 * width);
    for (int i = threadIdx.x; i < 3 * warps * Size; i += blockDim.x) column_sums(0, 0)[i] = 0;
    queries_backward(in, q, dy);
    __syncthreads();
    start_matrix(0, q, 3 * width);
    start_matrix(second, dy, width);
    keys_backward(in, q);
    __syncthreads();
    for (int i = threadIdx.x; i < 3 * Size; i += blockDim.x) {
      float sum = 0;
      for (int each = 0; each < warps; ++each) sum += column_sums(i / Size, each)[i % Size];
      in.parts[(((3LL * blockIdx.y) + (i / Size)) * width) + (blockIdx.x * Size) + (i % Size)] = sum;
    }
  }
};

KERNEL(attention_32_forward, AttentionArguments, 32 * kMostAttentionWarps, 3) {
  AttentionHead<32>{in.tokens}.forward(in);
}
KERNEL(attention_64_forward, AttentionArguments, 32 * kMostAttentionWarps, 2) {
  AttentionHead<64>{in.tokens}.forward(in);
}
KERNEL(attention_32_backward, AttentionArguments, 32 * kMostAttentionWarps, 3) {
  AttentionHead<32>{in.tokens}.backward(in);
}
KERNEL(attention_64_backward, AttentionArguments, 32 * kMostAttentionWarps, 2) {
  AttentionHead<64>{in.tokens}.backward(in);
}

#endif
