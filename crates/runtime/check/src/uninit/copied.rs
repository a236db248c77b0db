//! Unwritten device memory that is copied to the host.
//!
//! What the host does with those bytes cannot be seen, and many programs copy padding, or a whole buffer of which they
//! use a part. So only two cases are reported, which are seldom meant: nothing was written at all, or each thread of a
//! launch wrote its share and that did not reach, as when a grid's size is rounded down.

use crate::explain::{add_allocation, host_site};
use rukh_memory::{Allocation, Neighbour, Trace};
use rukh_report::terminal::counted;
use rukh_report::{Finding, FindingKind};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// A thread's share is at most so large.
const MOST_BYTES_PER_THREAD: u64 = 256;

/// `rows` are the addresses that the call at `trace` copies.
pub fn check_copy_to_host(source: &Allocation, rows: impl Iterator<Item = Range<u64>>, trace: &Trace) {
    let Some(written) = source.written() else { return };
    let start = source.record.start;
    let mut copied = 0;
    let mut gaps = Vec::new();
    for row in rows {
        copied += row.end - row.start;
        gaps.extend(written.gaps(row.start - start..row.end - start));
    }
    let Some(first) = gaps.first() else { return };
    let missing: u64 = gaps.iter().map(|gap| gap.end - gap.start).sum();
    let present = copied - missing;
    let threads = source.writer_threads.load(Relaxed);
    let has_even_shares = threads > 1 && present.is_multiple_of(threads) && present / threads <= MOST_BYTES_PER_THREAD;
    // Padding leaves a gap for each thread.
    let is_short = has_even_shares && missing < present && 2 * (gaps.len() as u64) < threads;
    if present > 0 && !is_short {
        return;
    }
    rukh_report::count(format!("unwritten copy {trace:?}"), 1, || {
        let amount = counted(missing as usize, "byte");
        let message = format!("a copy to the host takes {amount} of global memory that nothing has written");
        let help = format!("the last launch that wrote there had {threads} threads, which may be too few");
        let address = start + first.start;
        let mut finding = Finding {
            site: host_site(trace),
            address: Some(format!("{address:#x}")),
            help: is_short.then_some(help),
            ..Finding::new(FindingKind::Uninitialized, message)
        };
        let neighbour = Neighbour { record: source.record, history: source.history(), is_freed: false };
        add_allocation(&mut finding, address, &neighbour);
        finding
    });
}
