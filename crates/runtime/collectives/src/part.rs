//! One rank's share of a call, and moving the data once all shares are there.

use crate::reduce::{Element, Reduction, scaled};
use rukh_memory::Bytes;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// Calls on one channel are matched in the order in which each rank made them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Channel {
    All,
    /// For all ranks too, but the host makes these calls itself, in no order with those of streams.
    Host,
    Pair {
        sender: usize,
        receiver: usize,
    },
}

/// The calls of a channel are numbered from 1.
pub type CallNumber = (Channel, u64);

/// What all ranks of a collective must agree on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub name: Cow<'static, str>,
    pub element: Element,
    pub count: usize,
    pub reduction: Option<Reduction>,
    pub root: Option<usize>,
}

/// One rank's share of a call. Both lists have a place for each rank.
///
/// Without a reduction, what one rank offers another lands where that takes it. With one, the offers of all ranks in a
/// place are combined, and the result lands wherever a rank takes from that place.
#[derive(Clone)]
pub struct Part {
    pub call: Call,
    pub channel: Channel,
    /// Whether it is the receiving end of a pair.
    pub receives: bool,
    pub offers: Vec<Option<Bytes>>,
    /// Empty for a rank of another process.
    pub takes: Vec<Option<Bytes>>,
    /// One element, by which the offers are multiplied first.
    pub factor: Option<Bytes>,
}

impl Part {
    /// With its factor applied, to the values that the offers have now.
    pub fn scaled(&self) -> Self {
        let Some(factor) = &self.factor else { return self.clone() };
        let scale = |offer: &Option<Bytes>| Some(scaled(self.call.element, offer.as_ref()?, factor));
        Self { offers: self.offers.iter().map(scale).collect(), factor: None, ..self.clone() }
    }

    /// The offers that a process with these ranks may take.
    pub fn offers_for(&self, ranks: &[usize]) -> Vec<(usize, &Bytes)> {
        let offers = self.offers.iter().enumerate().filter_map(|(place, offer)| Some((place, offer.as_ref()?)));
        // A reduction that is not scattered has one place, from which any rank may take.
        let is_for_all = self.call.reduction.is_some() && offers.clone().count() == 1;
        offers.filter(|(place, _)| is_for_all || ranks.contains(place)).collect()
    }
}

/// A rank sits at a pair's channel twice if it sends to itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seat {
    pub rank: usize,
    pub receives: bool,
}

impl Channel {
    pub fn is_pair(self) -> bool {
        matches!(self, Self::Pair { .. })
    }

    pub fn seats(self, ranks: usize) -> Vec<Seat> {
        match self {
            Self::All | Self::Host => (0..ranks).map(|rank| Seat { rank, receives: false }).collect(),
            Self::Pair { sender, receiver } => {
                vec![Seat { rank: sender, receives: false }, Seat { rank: receiver, receives: true }]
            }
        }
    }
}

/// The error says how the ranks' calls differ.
pub fn exchange(all: &[(Seat, Part)]) -> Result<(), String> {
    let (Seat { rank: first_rank, .. }, Part { call, channel, offers, .. }) = &all[0];
    if let Some((Seat { rank, .. }, other)) = all.iter().find(|(_, other)| !channel.is_pair() && other.call != *call) {
        return Err(format!("the ranks disagree: {first_rank} made {call:?}, and {rank} {:?}", other.call));
    }
    if let Some(reduction) = call.reduction {
        for place in 0..offers.len() {
            let sources: Vec<_> = all.iter().filter_map(|(_, part)| part.offers[place].as_ref()).collect();
            let results: Vec<_> = all.iter().filter_map(|(_, part)| part.takes.get(place)?.as_ref()).collect();
            reduction.run(call.element, &sources, &results);
        }
        return Ok(());
    }
    let is_pair = channel.is_pair();
    for (Seat { rank: sender, .. }, from) in all.iter().filter(|(seat, _)| !seat.receives) {
        for (Seat { rank: receiver, .. }, to) in all.iter().filter(|(seat, _)| seat.receives == is_pair) {
            let offer = from.offers[*receiver].as_ref();
            let Some(take) = to.takes.get(*sender).map(Option::as_ref) else { continue };
            let [offered, room] = [offer, take].map(|bytes| bytes.map_or(0, Bytes::length));
            if offered != room {
                return Err(format!("rank {sender} sends {offered} bytes, and rank {receiver} takes {room}"));
            }
            offer.zip(take).into_iter().for_each(|(offer, take)| take.copy_from(0, offer, 0, room));
        }
    }
    Ok(())
}
