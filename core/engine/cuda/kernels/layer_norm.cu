// A transformer's residual sum, with its LayerScale and its dropped paths, and the LayerNorm that follows it.

// Sums each value over the threads of a row. Calls must alternate between the sides 0 and 1, which saves a barrier.
template <int Count>
DEVICE void sum_across(float (&values)[Count], int side) {
  static_assert(Count == 4, "the table is read as a vector");
  alignas(16) __shared__ float table[2][kLayerNormThreads / 32][Count];
  const int warps = blockDim.x / 32;
  Floats<Count> own;
  UNROLLED(k, Count) own[k] = warp_sum(values[k]);
  if (threadIdx.x % 32 == 0) store<float>(table[side][(threadIdx.y * warps) + (threadIdx.x / 32)], 0, own);
  __syncthreads();
  UNROLLED(k, Count) values[k] = 0;
  for (int warp = 0; warp < warps; ++warp) {
    const Floats<Count> found = load<float, Count>(table[side][(threadIdx.y * warps) + warp], 0).floats();
    UNROLLED(k, Count) values[k] += found[k];
  }
}

DEVICE Floats<4> of_columns(const float* values, int column) {
  return values != nullptr ? load<float, 4>(values, column).floats() : Floats<4>{{1, 1, 1, 1}};
}

DEVICE float gate_of(const LayerNormArguments& in, int row) {
  return in.gates != nullptr ? in.gates[row / in.tokens] : 1;
}

// Threads beyond the last row or column read the last, and write nothing.
KERNEL(layer_norm_forward, LayerNormArguments, kLayerNormThreads, 2) {
  constexpr int kRows = kLayerNormForwardRows;
  const bool has_column = 4 * static_cast<int>(threadIdx.x) < in.width;
  const int column = has_column ? 4 * threadIdx.x : in.width - 4;
  const int first = kRows * (((gridDim.x - 1 - blockIdx.x) * blockDim.y) + threadIdx.y);
  const auto at = [&](int r) { return (static_cast<long long>(min(first + r, in.rows - 1)) * in.width) + column; };
  const auto is_own = [&](int r) { return has_column && first + r < in.rows; };
  Floats<4> x[kRows];
  UNROLLED(r, kRows) x[r] = load<float, 4>(in.x, at(r)).floats();
  if (in.change != nullptr) {
    Packed<T, 4> changes[kRows];
    UNROLLED(r, kRows) changes[r] = load<T, 4>(in.change, at(r));
    const Floats<4> scales = of_columns(in.scales, column);
    UNROLLED(r, kRows) {
      const Floats<4> change = changes[r].floats();
      const float gate = gate_of(in, min(first + r, in.rows - 1));
      UNROLLED(i, 4) x[r][i] += gate * scales[i] * change[i];
      if (is_own(r)) store<float>(in.sum, at(r), x[r]);
    }
  }
  const Floats<4> weight = of_columns(in.weight, column);
  const Floats<4> bias = of_columns(in.bias, column);
  const float share = 1 / static_cast<float>(in.width);
  float sums[kRows];
  UNROLLED(r, kRows) sums[r] = has_column ? x[r][0] + x[r][1] + x[r][2] + x[r][3] : 0;
  sum_across(sums, 0);
  float squares[kRows] = {};
  UNROLLED(r, kRows) UNROLLED(i, 4) {
    x[r][i] -= sums[r] * share;
    if (has_column) squares[r] += x[r][i] * x[r][i];
  }
  sum_across(squares, 1);
  UNROLLED(r, kRows) {
    if (!is_own(r)) continue;
    const float inverse_deviation = rsqrtf((squares[r] * share) + in.epsilon);
    UNROLLED(i, 4) x[r][i] *= inverse_deviation;
    if (in.standardized != nullptr) {
      store<T>(in.standardized, at(r), x[r]);
      if (column == 0) in.inverse_deviations[first + r] = inverse_deviation;
    }
    UNROLLED(i, 4) x[r][i] = (x[r][i] * weight[i]) + bias[i];
    store<T>(in.y, at(r), x[r]);
  }
}

template <int Count>
DEVICE void store_layer_norm_part(const LayerNormArguments& in, const Floats<4> (&sums)[Count]) {
  alignas(16) __shared__ float table[4 * kLayerNormThreads];
  UNROLLED(k, Count) {
    __syncthreads();
    store<float>(table, 4 * ((threadIdx.y * blockDim.x) + threadIdx.x), sums[k]);
    __syncthreads();
    for (int column = (threadIdx.y * blockDim.x) + threadIdx.x; column < in.width; column += blockDim.x * blockDim.y) {
      float sum = 0;
      for (unsigned y = 0; y < blockDim.y; ++y) sum += table[(4 * y * blockDim.x) + column];
      in.parts[(((k * gridDim.x) + blockIdx.x) * in.width) + column] = sum;
    }
  }
}

template <bool IsScaled>
DEVICE void layer_norm_gradients(const LayerNormArguments& in) {
  constexpr int kRows = kLayerNormBackwardRows;
  const bool has_column = 4 * static_cast<int>(threadIdx.x) < in.width;
  const int column = has_column ? 4 * threadIdx.x : in.width - 4;
  const Floats<4> weight = of_columns(in.weight, column);
  const float share = 1 / static_cast<float>(in.width);
  Floats<4> totals[IsScaled ? 4 : 3] = {};
  int side = 0;
  for (int start = kRows * blockIdx.x * blockDim.y; start < in.rows; start += kRows * gridDim.x * blockDim.y) {
    const int first = start + (kRows * threadIdx.y);
    const auto row = [&](int r) { return min(first + r, in.rows - 1); };
    const auto at = [&](int r) { return (static_cast<long long>(row(r)) * in.width) + column; };
    Packed<T, 4> dys[kRows];
    Packed<T, 4> xs[kRows];
    Packed<T, 4> changes[kRows];
    Packed<float, 4> dsums[kRows] = {};
    float inverse_deviations[kRows];
    UNROLLED(r, kRows) {
      dys[r] = load<T, 4>(in.dy, at(r));
      xs[r] = load<T, 4>(in.standardized, at(r));
      if (in.dsum != nullptr) dsums[r] = load<float, 4>(in.dsum, at(r));
      if constexpr (IsScaled) changes[r] = load<T, 4>(in.change, at(r));
      inverse_deviations[r] = in.inverse_deviations[row(r)];
    }
    float sums[2 * kRows] = {};
    UNROLLED(r, kRows) {
      if (!has_column) continue;
      const Floats<4> dy = dys[r].floats();
      const Floats<4> x = xs[r].floats();
      UNROLLED(i, 4) {
        sums[2 * r] += dy[i] * weight[i];
        sums[(2 * r) + 1] += dy[i] * weight[i] * x[i];
      }
    }
    sum_across(sums, side ^= 1);
    UNROLLED(r, kRows) {
      if (!has_column || first + r >= in.rows) continue;
      const Floats<4> dy = dys[r].floats();
      const Floats<4> x = xs[r].floats();
      Floats<4> dx = dsums[r].floats();
      UNROLLED(i, 4) {
        dx[i] += inverse_deviations[r] * ((dy[i] * weight[i]) - (share * (sums[2 * r] + (x[i] * sums[(2 * r) + 1]))));
        totals[0][i] += dy[i] * x[i];
        totals[1][i] += dy[i];
      }
      store<float>(in.dx, at(r), dx);
      if (in.dchange == nullptr) continue;
      const float gate = gate_of(in, row(r));
      UNROLLED(i, 4) dx[i] *= gate;
      if constexpr (IsScaled) {
        const Floats<4> change = changes[r].floats();
        const Floats<4> scales = of_columns(in.scales, column);
        UNROLLED(i, 4) {
          totals[3][i] += dx[i] * change[i];
          dx[i] *= scales[i];
        }
      }
      UNROLLED(i, 4) totals[2][i] += dx[i];
      store<T>(in.dchange, at(r), dx);
    }
  }
  store_layer_norm_part(in, totals);
}

KERNEL(layer_norm_backward, LayerNormArguments, kLayerNormThreads, 2) { layer_norm_gradients<false>(in); }
KERNEL(layer_norm_scaled_backward, LayerNormArguments, kLayerNormThreads, 2) { layer_norm_gradients<true>(in); }
