//! Tensors that the host lends. [`Run`] says why their elements are borrowed from it.
use std::borrow::Cow;
use std::ops::Deref;

use crate::raw::{self, Payload, Span};
use crate::values::Scratch;
use crate::{Pass, Receive, Result, Run, ToValue, Value, Wire};

/// A tensor of float32 or int64, in host memory. It cannot outlive the handler:
///
/// ```compile_fail,E0521
/// # use sslrun::*;
/// fn keep(features: &Tensors, run: &Run) -> Result {
///     let _kept: &'static dyn Fn() -> usize = {
///         let tensor = features.one(run)?;
///         Box::leak(Box::new(move || tensor.shape().len()))
///     };
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Tensor<'h>(&'h raw::Tensor);

/// A tensor whose changes change the run.
#[derive(Clone, Copy)]
pub struct MutableTensor<'h>(Tensor<'h>);

impl<'h> Tensor<'h> {
    /// Such as `outputs.features`.
    pub fn name(&self) -> Cow<'h, str> {
        // SAFETY: all that a tensor points to lasts for 'h.
        String::from_utf8_lossy(unsafe { raw::text(self.0.name) })
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> &'h [i64] {
        self.per_dimension(self.0.dl.shape)
    }

    /// In elements.
    pub fn strides(&self) -> &'h [i64] {
        self.per_dimension(self.0.dl.strides)
    }

    /// Whether memory order is index order. Otherwise follow the strides.
    pub fn is_row_major(&self) -> bool {
        self.0.flags & raw::TENSOR_ROW_MAJOR != 0
    }

    /// The shape of the tensor that this one is a shard of, or else its own.
    pub fn whole_shape(&self) -> &'h [i64] {
        self.per_dimension(self.0.whole_shape)
    }

    /// The elements of the whole that come before this shard.
    pub fn shard_offset(&self) -> i64 {
        self.0.shard_offset
    }

    /// Whether it holds float32, and not int64.
    pub fn holds_floats(&self) -> bool {
        self.0.dl.code == raw::DL_FLOAT
    }

    /// All elements, in memory order. Fails if they are int64.
    pub fn floats<'a>(&self, _run: &'a Run<'h>) -> Result<&'a [f32]> {
        // SAFETY: nothing writes to a tensor while the run is shared.
        Ok(unsafe { self.float_span()?.get() })
    }

    /// All elements, in memory order. Fails if they are float32.
    pub fn ints<'a>(&self, _run: &'a Run<'h>) -> Result<&'a [i64]> {
        // SAFETY: nothing writes to a tensor while the run is shared.
        Ok(unsafe { self.span::<i64>(raw::DL_INT, "int64")?.get() })
    }

    fn float_span(&self) -> Result<Span<f32>> {
        self.span(raw::DL_FLOAT, "float32")
    }

    fn span<T>(&self, code: u8, kind: &str) -> Result<Span<T>> {
        if self.0.dl.code != code {
            return Err(format!("{} does not hold {kind}", self.name()).into());
        }
        Ok(Span { items: self.0.dl.data.cast(), count: self.0.count as usize })
    }

    fn per_dimension(&self, items: *const i64) -> &'h [i64] {
        // SAFETY: each such array has an item per dimension, and lasts for 'h.
        unsafe { Span { items, count: self.0.dl.ndim as usize }.get() }
    }
}

impl<'h> MutableTensor<'h> {
    /// All elements, in memory order. Fails if they are int64. No other elements can be held meanwhile:
    ///
    /// ```compile_fail,E0502
    /// # use sslrun::*;
    /// fn copy<'h>(from: Tensor<'h>, to: MutableTensor<'h>, run: &mut Run<'h>) -> Result {
    ///     let source = from.floats(run)?;
    ///     to.floats_mut(run)?.copy_from_slice(source);
    ///     Ok(())
    /// }
    /// ```
    pub fn floats_mut<'a>(&self, run: &'a mut Run<'h>) -> Result<&'a mut [f32]> {
        Ok(self.floats_mut_with(run, [])?.0)
    }

    /// The elements of this tensor to write, and those of others to read. Fails if one shares memory with this one.
    pub fn floats_mut_with<'a, const N: usize>(
        &self,
        _run: &'a mut Run<'h>,
        others: [Tensor<'h>; N],
    ) -> Result<(&'a mut [f32], [&'a [f32]; N])> {
        let own = self.float_span()?;
        let end = |span: Span<f32>| span.items.wrapping_add(span.count);
        let mut read: [&[f32]; N] = [&[]; N];
        for (slot, other) in read.iter_mut().zip(others) {
            let span = other.float_span()?;
            if span.items < end(own) && own.items < end(span) {
                return Err(format!("{} cannot be read while {} is written", other.name(), self.name()).into());
            }
            // SAFETY: the run is borrowed for 'a, so only `own` is written, and it lies elsewhere.
            *slot = unsafe { span.get() };
        }
        if own.count == 0 {
            return Ok((&mut [], read));
        }
        // SAFETY: the host lent it as mutable, and with the run borrowed for 'a, no other slice covers it.
        Ok((unsafe { std::slice::from_raw_parts_mut(own.items as *mut f32, own.count) }, read))
    }
}

impl<'h> Deref for MutableTensor<'h> {
    type Target = Tensor<'h>;

    fn deref(&self) -> &Tensor<'h> {
        &self.0
    }
}

macro_rules! wire {
    ($Type:ident, $name:literal, $tag:ident, $wrap:expr) => {
        impl Wire for $Type<'_> {
            const NAME: &'static str = $name;
        }

        impl<'h> Receive<'h> for $Type<'_> {
            type Lent = $Type<'h>;

            fn receive(value: Value<'h>) -> Result<$Type<'h>> {
                // SAFETY: the tag says that it is a tensor, which lasts until the handler returns.
                Ok($wrap(Tensor(unsafe { &*value.payload::<Self>(raw::$tag)?.tensor })))
            }
        }

        impl ToValue for $Type<'_> {
            fn to_value(&self, _: &mut Scratch) -> Result<raw::Value> {
                let tensor: &Tensor = self;
                Ok(raw::Value { tag: raw::$tag, payload: Payload { tensor: tensor.0 } })
            }
        }

        impl Pass for $Type<'_> {
            type As = $Type<'static>;
        }
    };
}

wire!(Tensor, "tensor", TENSOR, std::convert::identity);
wire!(MutableTensor, "mutable_tensor", MUTABLE_TENSOR, MutableTensor);
