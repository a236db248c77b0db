//! One rank's share of a call, and moving the data once all shares are there.

use crate::{Element, Reduction};
use rukh_memory::Bytes;

/// Calls on one channel are matched in the order in which each rank made them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    All,
    Pair { sender: usize, receiver: usize },
}

/// What all ranks of a collective must agree on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub name: &'static str,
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
    pub takes: Vec<Option<Bytes>>,
}

/// A rank sits at a pair's channel twice if it sends to itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat {
    pub rank: usize,
    pub receives: bool,
}

/// The error says how the ranks' calls differ.
pub fn exchange(all: &[(Seat, Part)]) -> Result<(), String> {
    let (Seat { rank: first_rank, .. }, Part { call, channel, offers, .. }) = &all[0];
    if let Some((Seat { rank, .. }, other)) =
        all.iter().find(|(_, other)| *channel == Channel::All && other.call != *call)
    {
        return Err(format!("the ranks disagree: {first_rank} made {call:?}, and {rank} {:?}", other.call));
    }
    if let Some(reduction) = call.reduction {
        for place in 0..offers.len() {
            let sources: Vec<_> = all.iter().filter_map(|(_, part)| part.offers[place].as_ref()).collect();
            let results: Vec<_> = all.iter().filter_map(|(_, part)| part.takes[place].as_ref()).collect();
            reduction.run(call.element, &sources, &results);
        }
        return Ok(());
    }
    let is_pair = *channel != Channel::All;
    for (Seat { rank: sender, .. }, from) in all.iter().filter(|(seat, _)| !seat.receives) {
        for (Seat { rank: receiver, .. }, to) in all.iter().filter(|(seat, _)| seat.receives == is_pair) {
            let offer = from.offers[*receiver].as_ref();
            let take = to.takes[*sender].as_ref();
            let [offered, room] = [offer, take].map(|bytes| bytes.map_or(0, Bytes::length));
            if offered != room {
                return Err(format!("rank {sender} sends {offered} bytes, and rank {receiver} takes {room}"));
            }
            offer.zip(take).into_iter().for_each(|(offer, take)| take.copy_from(0, offer, 0, room));
        }
    }
    Ok(())
}
