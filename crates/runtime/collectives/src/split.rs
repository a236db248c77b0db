//! Divides a world into new ones. The ranks gather each other's colours and keys, and then join as any others do.

use crate::part::{Call, Channel, Part};
use crate::ticket::Ticket;
use crate::{Communicator, Element, Id, Result};
use rukh_memory::Bytes;
use std::sync::Arc;

const CHOICE_BYTES: usize = Id::BYTES + 8;

/// What a rank tells the others.
struct Choice {
    /// The new world gets that of its first rank.
    id: Id,
    /// Negative for a rank that joins none.
    colour: i32,
    key: i32,
}

impl Choice {
    fn to_bytes(&self) -> Bytes {
        Bytes::owned([&self.id.to_bytes()[..], &self.colour.to_le_bytes(), &self.key.to_le_bytes()].concat())
    }

    fn from_bytes(bytes: &Bytes) -> Self {
        fn field<const N: usize>(bytes: &Bytes, offset: usize) -> [u8; N] {
            let mut field = [0; N];
            bytes.read(offset, &mut field);
            field
        }
        Self {
            id: Id::from_bytes(field(bytes, 0)),
            colour: i32::from_le_bytes(field(bytes, Id::BYTES)),
            key: i32::from_le_bytes(field(bytes, Id::BYTES + 4)),
        }
    }
}

pub struct Split {
    parent: Arc<Communicator>,
    ticket: Ticket,
    /// Where each rank's choice lands.
    choices: Vec<Bytes>,
}

impl Split {
    pub fn book(parent: Arc<Communicator>, colour: i32, key: i32) -> Self {
        let own = Choice { id: Id::unique(), colour, key }.to_bytes();
        let choices: Vec<_> = (0..parent.size()).map(|_| Bytes::owned(vec![0; CHOICE_BYTES])).collect();
        let part = Part {
            call: Call { name: "ncclCommSplit".into(), element: Element::Uint8, count: 0, reduction: None, root: None },
            channel: Channel::Host,
            receives: false,
            offers: vec![Some(own); parent.size()],
            takes: choices.iter().cloned().map(Some).collect(),
            factor: None,
        };
        Self { ticket: Ticket::book(&parent.member, part), parent, choices }
    }

    pub fn arrive(&self) {
        self.ticket.arrive(self.parent.device);
    }

    /// Waits for all ranks. Those of one colour are ordered by their keys, and then by their ranks in the parent.
    pub fn finish(self) -> Result<Option<Arc<Communicator>>> {
        self.ticket.wait(self.parent.device)?;
        let choices: Vec<_> = self.choices.iter().map(Choice::from_bytes).collect();
        let colour = choices[self.parent.rank].colour;
        if colour < 0 {
            return Ok(None);
        }
        let mut ranks: Vec<_> = (0..choices.len()).filter(|&rank| choices[rank].colour == colour).collect();
        ranks.sort_by_key(|&rank| choices[rank].key);
        let new_rank = ranks.iter().take_while(|&&rank| rank != self.parent.rank).count();
        Communicator::join_on(self.parent.device, choices[ranks[0]].id, ranks.len(), new_rank).map(Some)
    }
}
