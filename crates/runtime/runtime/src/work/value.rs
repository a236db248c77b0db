//! Streams that write a value to memory, or wait for one.

use crate::error::require;
use crate::process::platform;
use crate::{Address, Result};
use rukh_check::streams::note_unseen_order;
use rukh_device::{Stream, Work, spin_until};
use rukh_memory::Bytes;
use std::sync::Arc;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::Duration;

/// Nothing tells when memory changes.
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Of the word in memory with the operation's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    AtLeast,
    Equal,
    /// Some bit is set in both.
    And,
    /// Some bit is clear in both.
    Nor,
}

#[derive(Clone, Copy)]
pub enum ValueAction {
    Write,
    /// Only the bits of the mask count.
    Wait {
        comparison: Comparison,
        mask: u64,
    },
}

#[derive(Clone, Copy)]
pub struct ValueOperation {
    pub action: ValueAction,
    pub address: Address,
    /// Whether the word has 64 bits, and not 32.
    pub is_wide: bool,
    pub value: u64,
}

impl ValueOperation {
    pub fn checked(self) -> Result<Self> {
        self.word().map(|_| self)
    }

    fn size(&self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }

    fn word(&self) -> Result<Bytes> {
        let word = self.address.resolve(self.size())?;
        require(word.allocation().is_some() && self.address.0.is_multiple_of(self.size() as u64))?;
        Ok(word)
    }

    fn holds(&self, word: &Bytes, comparison: Comparison, mask: u64) -> bool {
        let all_bits = u64::MAX >> (64 - 8 * self.size());
        let mut bytes = [0; 8];
        word.read(0, &mut bytes[..self.size()]);
        fence(SeqCst);
        let found = u64::from_le_bytes(bytes) & mask;
        let value = self.value & all_bits;
        match comparison {
            Comparison::AtLeast => found >= value,
            Comparison::Equal => found == value,
            Comparison::And => found & value != 0,
            Comparison::Nor => !(found | value) & mask & all_bits != 0,
        }
    }

    pub(super) fn submit(self, stream: &Arc<Stream>) -> Result {
        let word = self.word()?;
        let device = stream.device.clone();
        let work = match self.action {
            ValueAction::Write => Work::instant(move || {
                note_unseen_order();
                word.write(0, &self.value.to_le_bytes()[..self.size()]);
            }),
            ValueAction::Wait { comparison, mask } => Work::callback(move |_| {
                let is_over = || self.holds(&word, comparison, mask) || device.is_halted();
                spin_until(is_over);
                while !is_over() {
                    std::thread::sleep(POLL_INTERVAL);
                }
            }),
        };
        platform()?.submit(stream, work)?;
        Ok(())
    }
}
