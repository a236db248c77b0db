//! Cuts work into tasks.

use crate::Threads;
use rukh_dense::Element;
use std::ops::Range;
use std::sync::OnceLock;

/// A task of fewer cycles costs more to hand over than it saves.
const LEAST_CYCLES: f64 = 12_000.0;

/// Tasks get whole multiples of so many columns, which fill the tiles of a product.
const TILE: usize = 8;

/// A rough guess at what one core needs for a product. A thin one is bound by memory.
pub fn cycles(element: Element, rows: usize, columns: usize, depth: usize) -> f64 {
    let [rows, columns, depth] = [rows, columns, depth].map(|len| len as f64);
    let weight = element.size() as f64 * if element.is_complex() { 2.0 } else { 1.0 };
    weight * (rows * columns * depth / 64.0 + (rows * columns + rows * depth + depth * columns) / 24.0)
}

pub fn task_count(threads: Threads, cycles: f64) -> usize {
    ((cycles / LEAST_CYCLES) as usize).clamp(1, threads.count)
}

/// Runs `task` on strips that cover `count` columns.
pub fn share_columns(threads: Threads, cycles: f64, count: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let width = count.div_ceil(task_count(threads, cycles)).next_multiple_of(TILE).max(TILE);
    threads.for_each(count.div_ceil(width), &|index| task(index * width..count.min((index + 1) * width)));
}

/// The columns of one of `count` strips of a lower trapezoid, which have about the same area.
pub fn trapezoid_strip([rows, columns]: [usize; 2], count: usize, index: usize) -> Range<usize> {
    let whole = (rows as f64).powi(2);
    let area = whole - ((rows - columns) as f64).powi(2);
    let edge = |index: usize| {
        let height = (whole - area * index as f64 / count as f64).max(0.0).sqrt();
        if index == count { columns } else { (rows.saturating_sub(height as usize) / TILE * TILE).min(columns) }
    };
    edge(index)..edge(index + 1)
}

/// Where a recursion cuts so many columns in two.
pub fn half(count: usize) -> usize {
    if count > 2 * TILE { (count / 2).next_multiple_of(TILE) } else { count / 2 }
}

/// A factorisation that goes from left to right, a panel of columns at a time.
pub trait Blocked: Sync {
    /// What the factors of a panel hand on to the columns to their right.
    type Panel: Send + Sync;

    /// `None` ends the factorisation.
    fn factor(&self, threads: Threads, panel: Range<usize>) -> Option<Self::Panel>;

    fn update(&self, factors: &Self::Panel, panel: Range<usize>, columns: Range<usize>);

    /// Factors the first `depth` of `columns`. One thread updates and factors the next panel while the others update
    /// the rest, so that none waits for the panel, which is hard to share.
    fn run(&self, threads: Threads, depth: usize, columns: usize, width: usize) {
        let mut panel = 0..width.min(depth);
        let mut ready = self.factor(threads, panel.clone());
        while let Some(factors) = ready {
            let next = panel.end..(panel.end + width).min(depth);
            let strips = shrinking_strips(threads, next.end..columns);
            let ahead = OnceLock::new();
            threads.for_each(1 + strips.len(), &|task| match task {
                0 if next.is_empty() => {}
                0 => {
                    self.update(&factors, panel.clone(), next.clone());
                    ahead.get_or_init(|| self.factor(Threads::ONE, next.clone()));
                }
                _ => self.update(&factors, panel.clone(), strips[task - 1].clone()),
            });
            ready = ahead.into_inner().flatten();
            panel = next;
        }
    }
}

/// Wide strips make quick products, and the narrow ones at the end let the threads finish together.
fn shrinking_strips(threads: Threads, mut columns: Range<usize>) -> Vec<Range<usize>> {
    const NARROWEST: usize = 4 * TILE;
    let shares = if threads.count == 1 { 1 } else { threads.count + 1 };
    let mut strips = Vec::new();
    while !columns.is_empty() {
        let width = (columns.len() / shares).next_multiple_of(TILE).max(NARROWEST).min(columns.len());
        strips.push(columns.start..columns.start + width);
        columns.start += width;
    }
    strips
}

/// Wider panels make quicker products, but leave more of the work to one thread.
pub fn panel_width(depth: usize) -> usize {
    match depth {
        0..400 => 32,
        400..1200 => 64,
        _ => 128,
    }
}
