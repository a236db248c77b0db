//! What the addresses of one access would cost on a card. `docs/profiling.md` gives the model.

use std::ops::RangeInclusive;

const LINE_BYTES: u64 = 64;
const BANK_BYTES: u64 = 4;
/// No more lanes go to LDS at once.
const MOST_LANES_TOGETHER: u64 = 32;

/// Each lane's number and address, in the order of the lanes.
pub type Lanes<'l> = &'l [(u64, u64)];

/// The numbers of the blocks of this size that some bytes lie in.
fn blocks(address: u64, bytes: u64, size: u64) -> RangeInclusive<u64> {
    address / size..=address.saturating_add(bytes - 1) / size
}

fn distinct(mut numbers: Vec<u64>) -> Vec<u64> {
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// Whether it touches more lines than it would if its distinct addresses lay side by side, from the lowest on.
pub fn is_uncoalesced(lanes: Lanes<'_>, bytes: u64) -> bool {
    let addresses = distinct(lanes.iter().map(|lane| lane.1).collect());
    let Some(&lowest) = addresses.first() else { return false };
    let lines = distinct(addresses.iter().flat_map(|&address| blocks(address, bytes, LINE_BYTES)).collect());
    lines.len() > blocks(lowest, bytes * addresses.len() as u64, LINE_BYTES).count()
}

/// The turns that it takes beyond the least. Lanes share a word, unless each has to update it.
pub fn bank_conflicts(lanes: Lanes<'_>, bytes: u64, is_atomic: bool, banks: u64) -> u64 {
    let together = (banks * BANK_BYTES / bytes.next_power_of_two()).clamp(1, MOST_LANES_TOGETHER);
    let extra_turns = |lanes: Lanes<'_>| {
        let words: Vec<_> = lanes.iter().flat_map(|lane| blocks(lane.1, bytes, BANK_BYTES)).collect();
        let mut turns = vec![0; banks as usize];
        let words = if is_atomic { words } else { distinct(words) };
        words.into_iter().for_each(|word| turns[(word % banks) as usize] += 1);
        turns.into_iter().max().unwrap_or(1) - 1
    };
    lanes.chunk_by(|a, b| a.0 / together == b.0 / together).map(extra_turns).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wave(address: impl Fn(u64) -> u64) -> Vec<(u64, u64)> {
        (0..64).map(|lane| (lane, address(lane))).collect()
    }

    #[test]
    fn only_gaps_make_an_access_uncoalesced() {
        let together: [fn(u64) -> u64; 5] = [
            |_| 62,
            |lane| 4 * lane,
            |lane| 4 + 4 * lane,
            |lane| 4 * (63 - lane),
            |lane| lane / 16 * 4096 + lane % 16 * 4,
        ];
        assert_eq!(together.map(|address| is_uncoalesced(&wave(address), 4)), [false; 5]);
        assert!(is_uncoalesced(&wave(|lane| 8 * lane), 4) && !is_uncoalesced(&wave(|lane| 8 * lane), 8));
        assert!(is_uncoalesced(&wave(|lane| u64::MAX - 64 * lane), 4));
    }

    #[test]
    fn a_bank_gives_one_word_a_turn() {
        // Each is a stride and a width in bytes, with the extra turns of both halves of a wave.
        for (stride, bytes, conflicts) in
            [(0, 4, 0), (1, 1, 0), (4, 4, 0), (8, 4, 2), (128, 4, 62), (132, 4, 0), (8, 8, 0), (16, 16, 0), (32, 16, 8)]
        {
            assert_eq!(bank_conflicts(&wave(|lane| stride * lane), bytes, false, 32), conflicts, "{stride} {bytes}");
        }
        assert_eq!(bank_conflicts(&wave(|lane| 8 * lane), 4, false, 64), 0);
        assert_eq!(bank_conflicts(&wave(|_| 0), 4, true, 32), 62);
    }
}
