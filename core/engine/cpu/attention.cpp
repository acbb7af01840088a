#include "core/engine/cpu/attention.hpp"

#include <cmath>
#include <numbers>

#include "core/engine/cpu/products.hpp"
#include "core/engine/cpu/rows.hpp"

namespace core {
namespace {

constexpr int64_t kQueries = 72;  // in a block, at most

enum Part { kQuery, kKey, kValue };

template <class T>
class Owned {
 public:
  Owned(int64_t rows, int64_t columns)
      : memory_(aligned<T>(rows * columns)), all_(dense(memory_.get(), rows, columns)) {}

  const Matrix<T>* operator->() const { return &all_; }
  Matrix<T> top(int64_t rows) const { return all_.some_rows(0, rows); }

 private:
  Aligned<T> memory_;
  Matrix<T> all_;
};

template <class T>
void fill(Panels<T>& panels, const Matrix<const T>& matrix) {
  for (int64_t panel = 0; panel < panels.count(); ++panel) panels.fill(panel, matrix);
}

template <class T>
void fill_transposed(Panels<T>& panels, const Matrix<const T>& matrix) {
  for (int64_t panel = 0; panel < panels.count(); ++panel) panels.fill_transposed(panel, matrix);
}

// What a thread needs to work on one head of one image after another. A row of scores is padded to `keys`.
template <class T>
class Head {
 public:
  explicit Head(const AttentionKernel<T>& kernel)
      : kernel_(kernel),
        keys_(divide_up(kernel.tokens, 32) * 32),
        scale_(static_cast<float>(1 / std::sqrt(kernel.size))),
        turned_(kernel.cpu, kernel.size, keys_),
        upright_(kernel.cpu, kernel.tokens, kernel.size),
        scores_(kQueries, keys_),
        shares_(kQueries, keys_) {}

  void forward(int64_t task, const T* qkv, T* y) {
    look_ahead(task, qkv, 2);
    fill_transposed(turned_, part_of(qkv, task, kKey));
    fill(upright_, part_of(qkv, task, kValue));
    each_block([&](int64_t first, int64_t count) {
      share_out(part_of(qkv, task, kQuery).some_rows(first, count));
      multiply(shares_.top(count).read_only(), upright_, result_of(y, task).some_rows(first, count));
    });
  }

 protected:
  // Fetches the next task's input during this one's products, of which each block of queries has so many.
  void look_ahead(int64_t task, const T* qkv, int64_t products, const T* dy = nullptr) {
    ahead_ = Lookahead(products * divide_up(kernel_.tokens, kTileRows) * upright_.count());
    if (task + 1 == kernel_.images * kernel_.heads) return;
    for (const Part part : {kQuery, kKey, kValue}) part_of(qkv, task + 1, part).want(ahead_);
    if (dy != nullptr) result_of(dy, task + 1).want(ahead_);
  }

  template <class To>
  void multiply(const Matrix<const T>& a, const Panels<T>& b, const Matrix<To>& c) {
    b.multiply({0, b.count()}, a, c, nullptr, ahead_);
  }
  template <class U>
  Matrix<U> part_of(U* qkv, int64_t task, Part part) const {
    return head_of(qkv + (part * kernel_.heads * kernel_.size), task, 3);
  }

  template <class U>
  Matrix<U> result_of(U* y, int64_t task) const {
    return head_of(y, task, 1);
  }

  template <class Visit>
  void each_block(const Visit& visit) const {
    const int64_t blocks = divide_up(kernel_.tokens, kQueries);
    for (int64_t block = 0; block < blocks; ++block) {
      const auto [first, count] = portion_of(block, blocks, kernel_.tokens);
      visit(first, count);
    }
  }

  // Leaves the softmax in `scores_` and, rounded, in `shares_`. The keys are in `turned_`.
  void share_out(const Matrix<const T>& queries) {
    multiply(queries, turned_, scores_.top(queries.rows));
    const float scale = scale_ * std::numbers::log2e_v<float>;
    const int64_t keys = keys_;
    // Each stage goes over all rows before the next starts, so that no row waits for its own sum.
    std::array<float, kQueries> factors{};
    for (int64_t query = 0; query < queries.rows; ++query)
      std::fill(scores_->row(query) + kernel_.tokens, scores_->row(query) + keys, -INFINITY);
    for (int64_t query = 0; query < queries.rows; ++query)
      factors[query] = largest_of(keys, [row = scores_->row(query)](int64_t i) { return row[i]; });
    for (int64_t query = 0; query < queries.rows; ++query) {
      factors[query] = 1 / sum_of(keys, [row = scores_->row(query), largest = factors[query], scale](int64_t i) {
                         return row[i] = power_of_two((row[i] - largest) * scale);
                       });
    }
    for (int64_t query = 0; query < queries.rows; ++query) {
      float* row = scores_->row(query);
      T* shares = shares_->row(query);
      const float factor = factors[query];
#pragma omp simd
      for (int64_t i = 0; i < keys; ++i) store(shares[i], row[i] *= factor);
    }
  }

  AttentionKernel<T> kernel_;
  int64_t keys_;
  float scale_;
  Panels<T> turned_;   // [size, keys]
  Panels<T> upright_;  // [tokens, size]
  Owned<float> scores_;
  Owned<T> shares_;
  Lookahead ahead_;

 private:
  template <class U>
  Matrix<U> head_of(U* all, int64_t task, int64_t parts) const {
    const int64_t stride = parts * kernel_.heads * kernel_.size;
    return {all + (task / kernel_.heads * kernel_.tokens * stride) + (task % kernel_.heads * kernel_.size),
            kernel_.tokens, kernel_.size, stride};
  }
};

template <class T>
class HeadWithGradients : Head<T> {
 public:
  explicit HeadWithGradients(const AttentionKernel<T>& kernel)
      : Head<T>(kernel),
        values_(kernel.cpu, kernel.size, this->keys_),
        product_(kernel.cpu, kQueries, kernel.size),
        dshares_(kQueries, this->keys_),
        dkeys_(this->keys_, kernel.size),
        dvalues_(this->keys_, kernel.size) {}

  void backward(int64_t task, const T* qkv, const T* dy, T* dqkv) {
    this->look_ahead(task, qkv, 5, dy);
    const int64_t filled = divide_up(this->kernel_.tokens, kLineWords) * kLineWords;
    fill_transposed(this->turned_, this->part_of(qkv, task, kKey));
    fill(this->upright_, this->part_of(qkv, task, kKey));
    fill_transposed(values_, this->part_of(qkv, task, kValue));
    this->each_block([&](int64_t first, int64_t count) {
      const Matrix<const T> queries = this->part_of(qkv, task, kQuery).some_rows(first, count);
      const Matrix<const T> slopes = this->result_of(dy, task).some_rows(first, count);
      const Matrix<const T> shares = this->shares_.top(count).some_columns(0, filled).read_only();
      this->share_out(queries);
      product_.compute(shares, slopes, dvalues_.top(filled), first > 0, this->ahead_);
      this->multiply(slopes, values_, dshares_.top(count));
      through_softmax(count);
      product_.compute(shares, queries, dkeys_.top(filled), first > 0, this->ahead_);
      this->multiply(shares, this->upright_, this->part_of(dqkv, task, kQuery).some_rows(first, count));
    });
    for (const Part part : {kKey, kValue}) {
      const Matrix<T> result = this->part_of(dqkv, task, part);
      for (int64_t token = 0; token < result.rows; ++token)
        convert((part == kKey ? dkeys_ : dvalues_)->row(token), result.columns, result.row(token));
    }
  }

 private:
  // Replaces `shares_` with the gradient of the scores.
  void through_softmax(int64_t queries) {
    const float scale = this->scale_;
    const int64_t keys = this->keys_;
    for (int64_t query = 0; query < queries; ++query) {
      const float* shares = this->scores_->row(query);
      const float* slopes = dshares_->row(query);
      const float mean = sum_of(keys, [=](int64_t i) { return shares[i] * slopes[i]; });
      T* result = this->shares_->row(query);
#pragma omp simd
      for (int64_t i = 0; i < keys; ++i) store(result[i], shares[i] * (slopes[i] - mean) * scale);
    }
  }

  Panels<T> values_;  // [size, keys]
  TransposedProduct<T> product_;
  Owned<float> dshares_;
  Owned<float> dkeys_;
  Owned<float> dvalues_;
};

}  // namespace

template <class T>
void AttentionKernel<T>::forward(const T* qkv, T* y) const {
  run_portions(
      cpu, images * heads, [&] { return Head<T>(*this); },
      [&](const Portion& own, Head<T>& head) {
        for (int64_t task = own.first; task < own.end(); ++task) head.forward(task, qkv, y);
      });
}

template <class T>
void AttentionKernel<T>::backward(const T* qkv, const T* dy, T* dqkv) const {
  run_portions(
      cpu, images * heads, [&] { return HeadWithGradients<T>(*this); },
      [&](const Portion& own, HeadWithGradients<T>& head) {
        for (int64_t task = own.first; task < own.end(); ++task) head.backward(task, qkv, dy, dqkv);
      });
}

template struct AttentionKernel<float>;
template struct AttentionKernel<Bf16>;

}  // namespace core
