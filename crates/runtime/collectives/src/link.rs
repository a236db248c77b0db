//! The messages between two processes of a world. Each is MessagePack, followed by the bytes of a part's offers.

use crate::part::{Call, CallNumber, Part, Seat};
use crate::socket::Quiet;
use parking_lot::Mutex;
use rukh_memory::Bytes;
use serde::{Deserialize, Serialize};
use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

/// An offer is copied to the socket in pieces that stay in the cache.
const PIECE_BYTES: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
pub enum Message {
    Joined {
        rank: usize,
        size: usize,
    },
    Part(PartHeader),
    /// It has sent all that it ever will.
    Destroyed {
        rank: usize,
    },
    Aborted {
        rank: usize,
    },
    Failed {
        reason: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct PartHeader {
    pub number: CallNumber,
    pub seat: Seat,
    call: Call,
    /// The place and the length of each offer that follows.
    offers: Vec<(usize, usize)>,
}

/// The sending half. A failure to send is left to the other half, which sees the link end after the last message.
pub struct Link {
    socket: UnixStream,
    /// Held for the whole of a message.
    sending: Mutex<()>,
}

pub struct Incoming(BufReader<UnixStream>);

impl Link {
    pub fn new(socket: UnixStream) -> io::Result<(Self, Incoming)> {
        let incoming = Incoming(BufReader::new(socket.try_clone()?));
        Ok((Self { socket, sending: Mutex::new(()) }, incoming))
    }

    pub fn send(&self, message: &Message) {
        let _ = self.write(message, &[]);
    }

    /// `ranks` are those of the other process.
    pub fn send_part(&self, number: CallNumber, seat: Seat, part: &Part, ranks: &[usize]) {
        let offers = part.offers_for(ranks);
        let lengths = offers.iter().map(|(place, offer)| (*place, offer.length())).collect();
        let header = PartHeader { number, seat, call: part.call.clone(), offers: lengths };
        let _ = self.write(&Message::Part(header), &offers);
    }

    fn write(&self, message: &Message, offers: &[(usize, &Bytes)]) -> io::Result<()> {
        let _sending = self.sending.lock();
        let mut socket = Quiet(&self.socket);
        let mut piece = rmp_serde::to_vec(message).map_err(io::Error::other)?;
        socket.write_all(&piece)?;
        for (_, offer) in offers {
            for start in (0..offer.length()).step_by(PIECE_BYTES) {
                piece.resize(PIECE_BYTES.min(offer.length() - start), 0);
                offer.read(start, &mut piece);
                socket.write_all(&piece)?;
            }
        }
        Ok(())
    }

    /// The other process can still read what was sent.
    pub fn close(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Incoming {
    /// `None` once the link has ended.
    pub fn message(&mut self) -> Option<Message> {
        rmp_serde::from_read(&mut self.0).ok()
    }

    /// What follows the header, in a world of `size` ranks.
    pub fn part(&mut self, header: PartHeader, size: usize) -> Option<Part> {
        let mut offers = vec![None; size];
        for (place, length) in header.offers {
            let mut bytes = vec![0; length];
            self.0.read_exact(&mut bytes).ok()?;
            *offers.get_mut(place)? = Some(Bytes::owned(bytes));
        }
        let (channel, _) = header.number;
        Some(Part { call: header.call, channel, receives: header.seat.receives, offers, takes: vec![], factor: None })
    }
}
