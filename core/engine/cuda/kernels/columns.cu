// Sums down columns, and GELU, whose backward pass finds them on the way for the bias before it.

// A block of 8 by 32 for each 8 columns of each matrix.
KERNEL(sum_parts, PartsArguments, 256, 1) {
  __shared__ float table[32][8];
  const int column = (8 * blockIdx.x) + threadIdx.x;
  const float* first = in.parts + (static_cast<long long>(blockIdx.y) * in.count * in.width) + column;
  float sum = 0;
  for (int part = threadIdx.y; part < in.count; part += 8 * 32) {
    float found[8];
    UNROLLED(i, 8) found[i] = part + (32 * i) < in.count ? first[(part + (32LL * i)) * in.width] : 0;
    UNROLLED(i, 8) sum += found[i];
  }
  table[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y != 0) return;
  UNROLLED(y, 31) sum += table[y + 1][threadIdx.x];
  in.sums[(blockIdx.y * in.width) + column] = sum;
  if (in.rounded != nullptr) store_one<T>(in.rounded, (blockIdx.y * in.width) + column, sum);
}

KERNEL(column_sums, ColumnArguments, kColumnThreads, 2) {
  Floats<8> sums[1] = {};
  sweep<8>(
      in.rows, in.width, true, [&](long long at) { return load<T, 8>(in.x, at); },
      [&](const Packed<T, 8>& found, long long) {
        const Floats<8> x = found.floats();
        UNROLLED(i, 8) sums[0][i] += x[i];
      });
  store_part(sums, in.parts, in.width);
}

// The normal distribution's integral up to x, within 2e-7 (Abramowitz and Stegun, 26.2.17), and its density.
DEVICE float normal_integral(float x, float& density) {
  density = 0.39894228F * fast_exp2(-0.5F * kLog2e * x * x);
  const float t = fast_inverse(1 + (0.2316419F * fabsf(x)));
  const float series =
      0.319381530F + (t * (-0.356563782F + (t * (1.781477937F + (t * (-1.821255978F + (t * 1.330274429F)))))));
  const float tail = density * t * series;
  return x < 0 ? tail : 1 - tail;
}

KERNEL(gelu_forward, ColumnArguments, kColumnThreads, 4) {
  sweep<4>(
      in.rows, in.width, true, [&](long long at) { return load<T, 8>(in.x, at); },
      [&](const Packed<T, 8>& found, long long at) {
        Floats<8> x = found.floats();
        float density;
        UNROLLED(i, 8) x[i] *= normal_integral(x[i], density);
        store<T>(in.result, at, x);
      });
}

struct WithGradient {
  Packed<T, 8> x;
  Packed<T, 8> dy;
};

KERNEL(gelu_backward, ColumnArguments, kColumnThreads, 3) {
  Floats<8> sums[1] = {};
  sweep<sizeof(T) == 2 ? 4 : 2>(
      in.rows, in.width, true, [&](long long at) { return WithGradient{load<T, 8>(in.x, at), load<T, 8>(in.dy, at)}; },
      [&](const WithGradient& found, long long at) {
        const Floats<8> x = found.x.floats();
        Floats<8> dx = found.dy.floats();
        UNROLLED(i, 8) {
          float density;
          const float integral = normal_integral(x[i], density);
          dx[i] *= integral + (x[i] * density);
          sums[0][i] += dx[i];
        }
        store<T>(in.result, at, dx);
      });
  store_part(sums, in.parts, in.width);
}
