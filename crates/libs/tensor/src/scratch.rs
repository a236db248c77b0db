//! Memory that a task works in. Each thread keeps some, since fresh pages cost more than most tasks.
#![allow(unsafe_code, reason = "one pool serves all types")]

use crate::{Element, OwnMemory, Tensor};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

const KEPT_BYTES: usize = 32 << 20;
const LINE: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; LINE]);

thread_local!(static POOL: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) });

/// A static destructor may call a library after its thread's pool has gone.
fn with_pool<T>(change: impl FnOnce(&mut Vec<Vec<Line>>) -> T) -> Option<T> {
    POOL.try_with(|pool| change(&mut pool.borrow_mut())).ok()
}

/// It starts on a cache line.
pub struct Scratch<T> {
    lines: Vec<Line>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element> Scratch<T> {
    /// It holds whatever was there before.
    pub fn new(len: usize) -> Self {
        let needed = len.checked_mul(size_of::<T>()).expect("scratch memory is small").div_ceil(LINE);
        let kept = with_pool(|pool| {
            let best = (0..pool.len()).filter(|&at| pool[at].len() >= needed).min_by_key(|&at| pool[at].len());
            best.map(|at| pool.remove(at))
        });
        let lines = kept.flatten().unwrap_or_else(|| {
            // A failed allocation would abort the program, where a panic fails only the operation.
            let mut lines = Vec::new();
            lines.try_reserve_exact(needed).expect("the host has no memory left");
            lines.resize(needed, Line([0; LINE]));
            lines
        });
        Self { lines, len, element: PhantomData }
    }

    pub fn zeroed(len: usize) -> Self {
        let mut scratch = Self::new(len);
        scratch.fill(T::default());
        scratch
    }

    /// A packed copy of a tensor.
    pub fn of(simd: crate::Simd, tensor: &Tensor<'_>) -> Self {
        let mut scratch = Self::new(tensor.count());
        simd.copy(tensor, &Tensor::packed(&mut scratch, tensor.lens()));
        scratch
    }
}

impl<T: Element> Deref for Scratch<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the lines are initialised, aligned and long enough, and any bits are an element.
        unsafe { std::slice::from_raw_parts(self.lines.as_ptr().cast(), self.len) }
    }
}

impl<T: Element> DerefMut for Scratch<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), self.len) }
    }
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        const KEPT_BUFFERS: usize = 32;
        let lines = std::mem::take(&mut self.lines);
        with_pool(|pool| {
            pool.push(lines);
            while pool.len() > KEPT_BUFFERS || pool.iter().map(Vec::len).sum::<usize>() > KEPT_BYTES / LINE {
                pool.remove(0);
            }
        });
    }
}

/// A distance between rows of `len` elements at which they do not fight over the same sets of the cache.
pub fn pitch<T>(len: usize) -> usize {
    let per_line = LINE / size_of::<T>();
    (len.div_ceil(per_line) | 1) * per_line
}
